# The demo's one API.  scripts/demo puts SHOP_URL and SHOP_TOKEN in .env.
servers:
  - name: shop
    swagger_url: openapi.yaml
    base_url: ${SHOP_URL}
    auth:
      type: jwt
      token: ${SHOP_TOKEN}
    rules:
      # Cancelling an order waits for a yes in "mce admin".
      - {method: DELETE, path: /orders/*, action: ask}
