# Mirrors a shop into SQLite, without its customers' personal data. `./dev demo` runs this file.
name: shop

source:
  uri: ${MONGODB_URI}

collections:
  shop.customers:
    exclude: [passwordHash, address.street, cards.number]
    hash: [email]                       # still joins, cannot be read
    columns: { tier: string }
  shop.orders:
    where: { status: { $ne: cart } }    # an order appears when it is placed
    pipeline:
      - $set: { total: { $sum: $items.price } }
    columns: { customerId: integer, status: string, total: number, placedAt: timestamp }

hash_key: ${HASH_KEY}

sinks:
  analytics:
    type: sqlite
    path: shop.db
