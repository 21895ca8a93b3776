# yaml-language-server: $schema=../profile.schema.json
#
# Try it: yardmaster run conf/profiles/orders-xml.yaml conf/samples/order.xml
name: orders-xml
description: Turns a trade customer's XML order into the same shape as the web shop's.

# It shares its folder with the profile orders. The pattern decides which of them takes a file.
agent:
  type: file
  directory: in/orders
  pattern: '*.xml'

read:
  format: xml

# In XML every value is text, and an element may occur once or often. number() and list() say what is meant.
steps:
  - map:
      id: record['@number']
      date: date(record['@date'])
      customer:
        name: record.Buyer.Name
        country: record.Buyer.Country
      lines:
        $each: list(record.Line)
        $as: line
        sku: line.Item['@sku']
        description: text(line.Item)
        qty: number(line.Quantity)
        price: number(line.Price)

write:
  format: jsonl

responses:
  - type: file
    directory: out/orders
  - type: profile
    profile: invoices
  - type: profile
    profile: archive
    queue: LoadBalanceTask

tests:
  - name: reads the sample
    inputFile: ../samples/order.xml
    output:
      id: '004720'
      date: 2027-01-06
      customer: { name: Schelde Interieur, country: BE }
      lines:
        - { sku: HG-0075, description: Brass hinge 75 mm, qty: 24, price: 1.10 }
        - { sku: DS-0450, description: Drawer slide 450 mm, qty: 8, price: 7.95 }
  - name: makes a list of a single line too
    input: |
      <Order number="1" date="2027-01-06">
        <Buyer><Name>Schelde Interieur</Name><Country>BE</Country></Buyer>
        <Line><Item sku="GL-0750">Wood glue</Item><Quantity>1</Quantity><Price>6.25</Price></Line>
      </Order>
    output:
      id: '1'
      date: 2027-01-06
      customer: { name: Schelde Interieur, country: BE }
      lines: [{ sku: GL-0750, description: Wood glue, qty: 1, price: 6.25 }]
