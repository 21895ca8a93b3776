# yaml-language-server: $schema=../profile.schema.json
#
# Try it against a worker, with a token from `yardmaster tokens`:
#   curl http://127.0.0.1:8081/orders -H "Authorization: Bearer $TOKEN" \
#     -d '{"id":"004730","customer":"Harbour Joinery","country":"NL","lines":[{"sku":"GL-0750","qty":2,"price":6.25}]}'
name: order-api
description: A web service that takes one order, and answers with its net amount.

# Every worker serves this path, and stores the job before it answers. Bad data gets 400 with the cause.
agent:
  type: http
  path: /orders
  reply:
    status: 201
    body: '{"id": "${record.id}", "net": ${sum(record.lines, (line) => line.qty * line.price)}}'

read:
  format: json

steps:
  - map:
      id: text(record.id)
      date: date(record.date ?? now())
      customer:
        name: record.customer
        country: lookup('countries', record.country, 'code')
      lines:
        $each: record.lines
        $as: line
        sku: line.sku
        qty: number(line.qty)
        price: number(line.price)
  - validate:
      - test: record.lines.length > 0 && record.lines.every((line) => line.qty > 0)
        message: an order needs lines, and a quantity must be more than 0

responses:
  - type: profile
    profile: invoices

tests:
  - name: gives the shape that invoices reads
    input:
      id: 4730
      date: 2027-01-07
      customer: Harbour Joinery
      country: NL
      lines: [{ sku: GL-0750, qty: 2, price: '6.25' }]
    output:
      id: '4730'
      date: 2027-01-07
      customer: { name: Harbour Joinery, country: NL }
      lines: [{ sku: GL-0750, qty: 2, price: 6.25 }]
  - name: refuses a quantity of 0
    input: { id: 4730, customer: Harbour Joinery, country: NL, lines: [{ sku: GL-0750, qty: 0, price: 6.25 }] }
    error: a quantity must be more than 0
