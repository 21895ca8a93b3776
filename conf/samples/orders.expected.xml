<?xml version="1.0" encoding="UTF-8"?>
<Orders>
  <Order number="PO-0071" currency="EUR">
    <Ordered>2027-01-31</Ordered>
    <Deliver>2027-02-08</Deliver>
    <Buyer>
      <GLN>4099999000012</GLN>
      <VatId>DE888888888</VatId>
    </Buyer>
    <ShipTo>
      <Name>Kranich + Partner GmbH</Name>
      <Street>Mühlweg 3</Street>
      <Postcode>01067</Postcode>
      <City>Dresden</City>
      <Country>DE</Country>
    </ShipTo>
    <Line position="1">
      <GTIN>4099999000104</GTIN>
      <Description>Hex bolt M8</Description>
      <Quantity unit="PCE">3</Quantity>
      <Price>1.1</Price>
    </Line>
    <Line position="2">
      <GTIN>4099999000111</GTIN>
      <Description>Fitter's grease</Description>
      <Quantity unit="KGM">1.25</Quantity>
      <Price>18.4</Price>
    </Line>
    <Total>26.30</Total>
  </Order>
  <Order number="PO-0072" currency="EUR">
    <Ordered>2027-01-31</Ordered>
    <Buyer>
      <GLN>4099999000012</GLN>
    </Buyer>
    <Line position="1">
      <GTIN>4099999000128</GTIN>
      <Quantity unit="PCE">120</Quantity>
      <Price>0.07</Price>
    </Line>
    <Total>8.40</Total>
  </Order>
</Orders>
