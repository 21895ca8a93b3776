# One invoice from spreadsheet-invoices becomes a UBL 2.1 document. Elements are written in the order given here.
# Try it: yardmaster run conf/profiles/ubl-invoice.yaml conf/samples/invoice.json
name: ubl-invoice
read:
  format: json
steps:
  - set:
      net: sum(record.lines, line => line.amount)
      taxes:
        $each: groupBy(record.lines, line => line.vatPercent)
        $as: rate
        vatPercent: rate.key
        base: sum(rate.records, line => line.amount)
        tax: round(sum(rate.records, line => line.amount) * rate.key / 100, 2)
  - set:
      tax: sum(record.taxes, rate => rate.tax)
  - map:
      cbc:CustomizationID: { $const: 'urn:cen.eu:en16931:2017' }
      cbc:ID: record.number
      cbc:IssueDate: record.issued
      cbc:DueDate: record.due
      cbc:InvoiceTypeCode: { $const: '380' }
      cbc:DocumentCurrencyCode: &euro { $const: EUR }
      cac:AccountingSupplierParty:
        cac:Party:
          $const:
            cac:PostalAddress: { cac:Country: { cbc:IdentificationCode: DE } }
            cac:PartyTaxScheme: { cbc:CompanyID: DE999999999, cac:TaxScheme: { cbc:ID: VAT } }
            cac:PartyLegalEntity: { cbc:RegistrationName: Harbour Supply GmbH }
      cac:AccountingCustomerParty:
        cac:Party:
          cac:PostalAddress: { cac:Country: { cbc:IdentificationCode: record.country } }
          cac:PartyLegalEntity: { cbc:RegistrationName: record.customer }
      cac:TaxTotal:
        cbc:TaxAmount: { '@currencyID': *euro, '#text': record.tax.toFixed(2) }
        cac:TaxSubtotal:
          $each: record.taxes
          cbc:TaxableAmount: { '@currencyID': *euro, '#text': item.base.toFixed(2) }
          cbc:TaxAmount: { '@currencyID': *euro, '#text': item.tax.toFixed(2) }
          cac:TaxCategory: &category
            cbc:ID: "item.vatPercent === 0 ? 'Z' : 'S'"
            cbc:Percent: item.vatPercent
            cac:TaxScheme: { cbc:ID: { $const: VAT } }
      cac:LegalMonetaryTotal:
        cbc:LineExtensionAmount: &net { '@currencyID': *euro, '#text': record.net.toFixed(2) }
        cbc:TaxExclusiveAmount: *net
        cbc:TaxInclusiveAmount: &gross { '@currencyID': *euro, '#text': (record.net + record.tax).toFixed(2) }
        cbc:PayableAmount: *gross
      cac:InvoiceLine:
        $each: record.lines
        cbc:ID: index + 1
        cbc:InvoicedQuantity: { '@unitCode': { $const: C62 }, '#text': item.quantity }
        cbc:LineExtensionAmount: { '@currencyID': *euro, '#text': item.amount.toFixed(2) }
        cac:Item:
          cbc:Name: item.item
          cac:ClassifiedTaxCategory: *category
        cac:Price:
          cbc:PriceAmount: { '@currencyID': *euro, '#text': item.price }
write:
  format: xml
  root: Invoice
  namespace: urn:oasis:names:specification:ubl:schema:xsd:Invoice-2
  namespaces:
    cac: urn:oasis:names:specification:ubl:schema:xsd:CommonAggregateComponents-2
    cbc: urn:oasis:names:specification:ubl:schema:xsd:CommonBasicComponents-2
responses:
  - type: file
    directory: out/invoices
    name: ${record['cbc:ID']}.xml
tests:
  - name: an invoice with two rates of tax
    inputFile: ../samples/invoice.json
    outputFile: ../samples/invoice.expected.xml
