/** Common ISO 4217 codes. The full list has codes that are also units, such as `KGS` and `CUP`. */
const CODES =
  'AED|AUD|BGN|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|IDR|ILS|INR|ISK|JPY|KRW|MXN|MYR|NOK|NZD|PHP|PLN|RON|RSD|RUB|' +
  'SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR';
const CURRENCY = String.raw`((?:[A-Z]{1,2}(?=\$))?\p{Sc}|${CODES}|kr\.?|S?Fr\.|zł|Kč|円|元)`;
const LEADING = new RegExp(String.raw`^([-+(]?) ?${CURRENCY} ?(.+)$`, 'u');
const TRAILING = new RegExp(String.raw`^(.+?) ?${CURRENCY} ?([-)]?)$`, 'u');

const CODE_BY_SIGN: Record<string, string> = { '€': 'EUR', '£': 'GBP', $: 'USD', US$: 'USD', '¥': 'JPY' };

/** Removes the currency sign or code on one side of an amount: `-$5` gives `-5` and `USD`. */
export function splitCurrency(text: string): { amount: string; currency?: string } {
  if (!/[\p{L}\p{Sc}]/u.test(text)) return { amount: text };
  const [, before, sign, after] = LEADING.exec(text) ?? TRAILING.exec(text) ?? [];
  return sign ? { amount: before! + after!, currency: CODE_BY_SIGN[sign] ?? sign } : { amount: text };
}
