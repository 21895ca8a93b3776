# A customer's EDIFACT orders become an ERP's XML, and the customer gets a CONTRL.
# Try it: yardmaster run conf/profiles/edifact-orders.yaml conf/samples/orders.edi
name: edifact-orders
agent:
  type: file
  directory: in/edifact
read:
  format: edifact
  messages:
    # The segments as the customer sends them. {name} takes a value, {name?} an optional one; the rest must match.
    ORDERS:
      - BGM+220+{number}
      - DTM+137:{ordered:date}:102
      - DTM+2:{deliver?:date}:102
      - buyer:
          - NAD+BY+{gln}::9
          - RFF+VA:{vatId?}
      - NAD+SU
      - shipTo?:
          - NAD+DP+++{name}+{street}+{city}++{postcode}+{country}
      - CUX+2:{currency}
      - lines[]:
          - LIN+{position:integer}++{gtin}:EN
          - IMD+F++:::{description?}
          - QTY+21:{quantity:number}:{unit?}
          - PRI+AAA:{price:number}
      - UNS
      - CNT+2:{lineCount:integer}
acknowledge:
  profile: edi-outbox
steps:
  - validate:
      rules:
        - record.lines.length === record.lineCount
  - map:
      '@number': record.number
      '@currency': record.currency
      Ordered: record.ordered
      Deliver: record.deliver
      Buyer:
        GLN: record.buyer.gln
        VatId: record.buyer.vatId
      ShipTo:
        $if: record.shipTo
        Name: record.shipTo.name
        Street: record.shipTo.street
        Postcode: record.shipTo.postcode
        City: record.shipTo.city
        Country: record.shipTo.country
      Line:
        $each: record.lines
        $as: line
        '@position': line.position
        GTIN: line.gtin
        Description: line.description
        Quantity:
          '@unit': line.unit ?? 'PCE'
          '#text': line.quantity
        Price: line.price
      Total: formatNumber(sum(record.lines, line => line.quantity * line.price), 2)
write:
  format: xml
  root: Orders
  records: Order
responses:
  - type: file
    directory: out/erp
    name: ${input.stem}-${job.id}.xml
tests:
  - name: two orders with decimal commas, in Latin-1
    inputFile: ../samples/orders.edi
    outputFile: ../samples/orders.expected.xml
    acknowledgement: UCI+4711+4099999000012:14+4099999000029:14+7
  - name: a segment that the layout lacks is not dropped
    input: |
      UNB+UNOC:3+4099999000012:14+4099999000029:14+270131:0915+4712'
      UNH+1+ORDERS:D:96A:UN'BGM+220+PO-3'FTX+DEL+++Do not deliver before noon'UNT+4+1'
      UNZ+1+4712'
    error: '"FTX+DEL+++Do not deliver before noon" fits nowhere'
