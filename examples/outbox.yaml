# Delivers a transactional outbox to a webhook. The application inserts a row into shop.outbox in
# the transaction that makes its change, and may delete the row at once.
name: outbox

source:
  uri: ${MONGODB_URI}

collections: [shop.outbox]

sinks:
  events:
    type: webhook
    url: ${WEBHOOK_URL}
    secret: ${WEBHOOK_SECRET}   # echo whsec_$(openssl rand -base64 32)
    format: document            # each row as it was inserted, with `meta`
    operations: [insert]        # a row's delete is no news
    on_reject: stop             # a parked row would be gone before it could be sent again
