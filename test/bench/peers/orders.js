// The work that every contender does: a 300-byte JSON order, and a small mapping.
const CUSTOMERS = ['Harbour Joinery', 'Atelier du Quai', 'Nordwerk Metallbau', 'Valle Ferramenta', 'Kestrel Supply'];

export function createOrder(index) {
  return {
    order_id: `PO-${String(index).padStart(8, '0')}`,
    status: index % 10 === 9 ? 'cancelled' : 'open',
    customer: CUSTOMERS[index % CUSTOMERS.length],
    ordered: `2027-01-${String((index % 28) + 1).padStart(2, '0')}`,
    sku: `HX-${1000 + (index % 9000)}`,
    qty: (index % 17) + 1,
    price: (100 + ((index * 37) % 19_900)) / 100,
    currency: 'EUR',
    street: `Dock Road ${index % 500}`,
    city: 'Rotterdam',
    note: 'Deliver to the side gate, and call the warehouse an hour before arriving',
  };
}

export const STEPS = [
  {
    map: {
      id: 'record.order_id',
      customer: { name: 'record.customer.toUpperCase()' },
      total: 'record.price * record.qty',
    },
  },
];

export function mapOrder({ order_id, customer, price, qty }) {
  return { id: order_id, customer: { name: customer.toUpperCase() }, total: Math.round(price * qty * 100) / 100 };
}

/** The sum of the totals of orders `from` to `to - 1`, in cents. */
export function sumCents(from, to) {
  let cents = 0;
  for (let index = from; index < to; index++) cents += Math.round(mapOrder(createOrder(index)).total * 100);
  return cents;
}
