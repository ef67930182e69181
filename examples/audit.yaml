# Keeps an audit trail: every change on a line, with the document before it and after it.
# First let each collection record its images:
#
#   db.runCommand({ collMod: "customers", changeStreamPreAndPostImages: { enabled: true } })
name: audit

source:
  uri: ${MONGODB_URI}

collections:
  shop.customers:
    exclude: [passwordHash]     # from images and update descriptions too
  shop.orders: {}

sinks:
  trail:
    type: jsonl
    path: audit.jsonl
    images: required            # halts rather than write a change without them
