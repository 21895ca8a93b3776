# Receives the acknowledgements of edifact-orders and x12-orders, and leaves them for the partners.
name: edi-outbox
responses:
  - type: file
    directory: out/acknowledgements
    name: ${job.id}.edi
