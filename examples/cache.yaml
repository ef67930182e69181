# Keeps product pages warm in Redis, and clears the application's own cache of customers.
name: cache

source:
  uri: ${MONGODB_URI}

collections:
  shop.products:
    exclude: [cost]
  shop.customers: {}

sinks:
  products:                             # GET product:65a1b2c3d4e5f60718293a4b gives plain JSON
    type: redis
    url: ${REDIS_URL}
    collections: [shop.products]
    target: product
    ttl: 24h                            # from the last change; leave it out to keep every key
  customers:                            # removes customer:ID whenever that customer changes
    type: redis
    url: ${REDIS_URL}
    collections: [shop.customers]
    target: customer
    mode: invalidate
