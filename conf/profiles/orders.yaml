# yaml-language-server: $schema=../profile.schema.json
#
# The examples are a wholesaler of fittings. Orders arrive as CSV (here), as XML (orders-xml) or over HTTP (order-api).
# Each becomes an invoice (invoices), and each file's orders are kept (archive).
#
# Try it: yardmaster run conf/profiles/orders.yaml conf/samples/orders.csv
name: orders
description: Turns the web shop's CSV export, one row for each order line, into orders.

# Relative paths lie in the files folder. A file is taken once it is whole.
agent:
  type: file
  directory: in/orders
  pattern: '*.csv'

# Columns without a type stay text, so order 004711 keeps its zeros.
read:
  format: csv
  columns:
    ordered: date
    qty: integer
    price: number

steps:
  - filter: record.status.toLowerCase() !== 'cancelled'
  # The rows of one order become one record, with `key` and `records`.
  - group: record.order_id
  - map:
      id: record.key
      date: record.records[0].ordered
      customer:
        name: record.records[0].customer
        country: record.records[0].country
      lines:
        $each: record.records
        $as: row
        sku: row.sku
        description: row.description
        qty: row.qty
        price: row.price

write:
  format: jsonl

responses:
  - type: file
    directory: out/orders
    name: ${input.stem}.jsonl
  # One job for each order, on the same worker.
  - type: profile
    profile: invoices
    each: true
  # This job goes back to the controller, which picks a worker for it.
  - type: profile
    profile: archive
    queue: LoadBalanceTask

# Run them: yardmaster test conf
tests:
  - name: gathers the lines of an order, and drops what is cancelled
    input: |
      order_id,ordered,customer,country,sku,description,qty,price,status
      004711,2027-01-04,Harbour Joinery,NL,HX-0840,Hex bolt,3,12.40,open
      004713,2027-01-05,Atelier du Quai,FR,DS-0450,Drawer slide,12,7.95,cancelled
      004711,2027-01-04,Harbour Joinery,NL,WS-0800,Washer,2,4.15,open
    output:
      - id: '004711'
        date: 2027-01-04
        customer: { name: Harbour Joinery, country: NL }
        lines:
          - { sku: HX-0840, description: Hex bolt, qty: 3, price: 12.40 }
          - { sku: WS-0800, description: Washer, qty: 2, price: 4.15 }
  - name: refuses half a box
    input: |
      order_id,ordered,customer,country,sku,description,qty,price,status
      004711,2027-01-04,Harbour Joinery,NL,HX-0840,Hex bolt,1.5,12.40,open
    error: line 2, column "qty"
