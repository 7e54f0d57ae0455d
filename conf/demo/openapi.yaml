openapi: 3.1.0
info:
  title: Bookshop
  version: "1"
  description: A small shop's books, and its orders for more stock.
security:
  - token: []
paths:
  /books:
    get:
      operationId: listBooks
      tags: [books]
      summary: List the books, four to a page
      parameters:
        - name: genre
          in: query
          schema: {$ref: "#/components/schemas/Genre"}
        - name: page
          in: query
          description: From 1. The Link header names the next page.
          schema: {type: integer}
      responses:
        "200":
          description: One page of books.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Book"}}
  /books/{bookId}:
    get:
      operationId: getBook
      tags: [books]
      summary: Get one book
      parameters:
        - {name: bookId, in: path, required: true, schema: {type: integer}}
      responses:
        "200":
          description: The book.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Book"}
  /orders:
    get:
      operationId: listOrders
      tags: [orders]
      summary: List the orders for more stock
      responses:
        "200":
          description: Every order.
          content:
            application/json:
              schema: {type: array, items: {$ref: "#/components/schemas/Order"}}
    post:
      operationId: createOrder
      tags: [orders]
      summary: Order more copies of a book
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [book_id, quantity]
              properties:
                book_id: {type: integer}
                quantity: {type: integer, minimum: 1}
      responses:
        "201": {$ref: "#/components/responses/Order"}
  /orders/{orderId}:
    delete:
      operationId: cancelOrder
      tags: [orders]
      summary: Cancel an order
      parameters:
        - {name: orderId, in: path, required: true, schema: {type: integer}}
      responses:
        "200": {$ref: "#/components/responses/Order"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Order:
      description: The order as it now stands.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Order"}
  schemas:
    Genre:
      type: string
      enum: [fiction, poetry, science]
    Book:
      type: object
      properties:
        id: {type: integer}
        title: {type: string}
        genre: {$ref: "#/components/schemas/Genre"}
        price: {type: number}
        stock: {type: integer, description: Copies on the shelf.}
    Order:
      type: object
      properties:
        id: {type: integer}
        book_id: {type: integer}
        quantity: {type: integer}
        status: {type: string, enum: [open, cancelled]}
