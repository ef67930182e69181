# Keeps a whole database mirrored in a second deployment, for dashboards to query.
name: dashboards

source:
  uri: ${MONGODB_URI}

collections:
  "shop.*": {}                          # also those that are created later
  shop.customers:                       # where patterns overlap, all restrictions apply
    exclude: [passwordHash, address.street, cards.number]

sinks:
  analytics:
    type: mongodb
    uri: ${ANALYTICS_URI}
    target: "analytics.{collection}"
    deletes: soft                       # keeps a deleted document, and sets deleted_at
