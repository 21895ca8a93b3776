# yaml-language-server: $schema=../profile.schema.json
name: invoices
description: Writes the invoice for one order. It has no agent, as the order profiles chain to it.

read:
  format: json

# Arithmetic is decimal and exact. lookup() reads the code table conf/tables/countries.csv.
steps:
  - set:
      net: sum(record.lines, (line) => line.qty * line.price)
      rate: number(lookup('countries', record.customer.country, 'vat'))
  - set:
      vat: round(record.net * record.rate / 100, 2)
  - map:
      '@number': "'INV-' + record.id"
      '@currency': { $const: EUR }
      Due: addDays(record.date, 30)
      Customer: record.customer.name
      Country: lookup('countries', record.customer.country, 'name')
      Line:
        $each: record.lines
        $as: line
        '@sku': line.sku
        '@qty': line.qty
        '#text': (line.qty * line.price).toFixed(2)
      Net: record.net.toFixed(2)
      Vat: record.vat.toFixed(2)
      Total: (record.net + record.vat).toFixed(2)

write:
  format: xml
  root: Invoice

# The input is one document, so a response can use `record`.
responses:
  - type: file
    directory: out/invoices
    name: ${record['@number']}.xml

tests:
  - name: adds the VAT of the customer's country
    input:
      id: '004712'
      date: 2027-01-04
      customer: { name: Bergwerk Möbel GmbH, country: DE }
      lines: [{ sku: HG-0075, qty: 3, price: 1.10 }]
    output: |
      <?xml version="1.0" encoding="UTF-8"?>
      <Invoice number="INV-004712" currency="EUR">
        <Due>2027-02-03</Due>
        <Customer>Bergwerk Möbel GmbH</Customer>
        <Country>Germany</Country>
        <Line sku="HG-0075" qty="3">3.30</Line>
        <Net>3.30</Net>
        <Vat>0.63</Vat>
        <Total>3.93</Total>
      </Invoice>
  - name: refuses a country that has no rate
    input: { id: '1', date: 2027-01-04, customer: { name: Fjord Snekkeri, country: NO }, lines: [] }
    error: '"NO"'
