openapi: 3.2.0
info: {title: Pets, description: "<p>A [zoo](/z) &amp; \ud83d\ude00</p>"}
servers: [{url: "https://{h}/v1/", variables: {h: {default: a, enum: [b]}}}]
x-id: &id {name: id, in: path, style: label, schema: {type: [integer, "null"]}}
paths:
  /pets/{id}/{rest+}/:x?a={b}&c#d:
    parameters: [{<<: *id, explode: true}, $ref: "#/components/parameters/a~1b"]
    get:
      operationId: getPet
      tags: [pets]
      description: |
        	Text
      responses:
        200: {content: {application/json: {schema: {$ref: "#pet"}}}}
    additionalOperations:
      PURGE:
        operationId: get_pet
        parameters: [{name: q, in: querystring, content: {text/plain: {}}}]
        requestBody:
          content:
            multipart/form-data:
              schema: {oneOf: [$ref: "#/components/schemas/Pet", const: 1]}
              encoding: {a: {contentType: image/png, style: deepObject}}
components:
  parameters:
    a/b: {name: token, in: query, required: true, example: x}
  schemas:
    Pet:
      $anchor: pet
      allOf: [{properties: {from: {enum: [a, 1, true, ~]}}, required: [from]}]
      properties: {kin: {items: {$ref: "#pet"}, nullable: true, readOnly: true}}
      additionalProperties: {format: binary, minimum: 1, default: 2}
