# A customer's X12 850 purchase orders become JSON, and the customer gets a 997.
# Try it: yardmaster run conf/profiles/x12-orders.yaml conf/samples/purchase-order.x12
name: x12-orders
agent:
  type: file
  directory: in/x12
read:
  format: x12
  acknowledgement: 997
  messages:
    850:
      - BEG*00*SA*{number}**{ordered:date}
      - REF*DP*{department?}
      - DTM*002*{deliver?:date}
      - shipTo:
          - N1*ST*{name}*92*{store}
          - N3*{street}
          - N4*{city}*{state}*{zip}
      - lines[]:
          - PO1*{position}*{quantity:number}*{unit}*{price:number}**VP*{sku}
          - PID*F****{description?}
      - CTT*{lineCount:integer}
acknowledge:
  profile: edi-outbox
steps:
  - validate:
      rules:
        - record.lines.length === record.lineCount
  - map:
      customer: record.interchange.sender
      number: record.number
      ordered: record.ordered
      deliver: record.deliver
      department: record.department
      shipTo: record.shipTo
      lines:
        $each: record.lines
        $as: line
        sku: line.sku
        description: line.description
        quantity: line.quantity
        unit: line.unit
        amount: line.quantity * line.price
write:
  format: json
responses:
  - type: file
    directory: out/erp
    name: ${input.stem}-${job.id}.json
tests:
  - name: an order with two lines
    inputFile: ../samples/purchase-order.x12
    acknowledgement: AK9*A*1*1*1
    output:
      customer: SUNRISEMARKETS
      number: '0045118'
      ordered: '2027-01-31'
      deliver: '2027-02-08'
      department: '038'
      shipTo: { name: SUNRISE MARKETS, store: '0412', street: 18 QUARRY RD, city: AGAWAM, state: MA, zip: '01001' }
      lines:
        - { sku: HB-1140, description: HEX BOLT M8, quantity: 3, unit: CA, amount: 3.3 }
        - { sku: WS-0200, description: null, quantity: 120, unit: EA, amount: 8.4 }
