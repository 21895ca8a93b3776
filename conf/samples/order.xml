<?xml version="1.0" encoding="UTF-8"?>
<Order number="004720" date="2027-01-06">
  <Buyer>
    <Name>Schelde Interieur</Name>
    <Country>BE</Country>
  </Buyer>
  <Line>
    <Item sku="HG-0075">Brass hinge 75 mm</Item>
    <Quantity>24</Quantity>
    <Price>1.10</Price>
  </Line>
  <Line>
    <Item sku="DS-0450">Drawer slide 450 mm</Item>
    <Quantity>8</Quantity>
    <Price>7.95</Price>
  </Line>
</Order>
