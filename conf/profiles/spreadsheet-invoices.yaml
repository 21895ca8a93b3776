# A spreadsheet with one row for each invoice line becomes invoices. Each goes to ubl-invoice as a job of its own.
# Try it: yardmaster run conf/profiles/spreadsheet-invoices.yaml conf/samples/invoice-lines.xlsx
name: spreadsheet-invoices
agent:
  type: file
  directory: in/invoices
  pattern: '*.xlsx'
read:
  format: xlsx
  sheet: Invoice lines
  columns:
    Invoice: text
    Issued: date
    Due: date
    Quantity: number
    Price: number
    VAT: number
steps:
  - group: record.Invoice
  - validate:
      rules:
        - test: unique(record.records, row => [row.Customer, row.Country, row.Issued, row.Due]).length === 1
          message: the rows of invoice ${record.key} differ in customer or dates
  - map:
      number: record.key
      issued: record.records[0].Issued
      due: record.records[0].Due
      customer: record.records[0].Customer
      country: record.records[0].Country
      lines:
        $each: record.records
        $as: row
        item: row.Item
        quantity: row.Quantity
        price: row.Price
        amount: round(row.Quantity * row.Price, 2)
        vatPercent: row.VAT * 100 # A cell that shows 19% holds 0.19.
write:
  format: json
responses:
  - type: profile
    profile: ubl-invoice
    each: true
tests:
  - name: rows below a title, with the lines of one invoice apart
    inputFile: ../samples/invoice-lines.xlsx
    output:
      - number: 2027-0041
        issued: '2027-01-29'
        due: '2027-02-28'
        customer: Kranich & Partner GmbH
        country: DE
        lines:
          - { item: Hex bolt M8, quantity: 3, price: 1.1, amount: 3.3, vatPercent: 19 }
          - { item: Fitting handbook, quantity: 2, price: 24.95, amount: 49.9, vatPercent: 7 }
      - number: 2027-0042
        issued: '2027-01-31'
        due: '2027-03-02'
        customer: Nordlicht Werft AG
        country: DE
        lines:
          - { item: Ball valve DN25, quantity: 12, price: 18.4, amount: 220.8, vatPercent: 19 }
