/** Words for a total that can also be a name, or a part of one. */
const GENERAL_WORDS =
  'total,totals,sum,summe,summen,gesamt,ergebnis,insgesamt,totaux,somme,totale,totali,somma,totales,suma,totais,soma,' +
  'totaal,som,summa,totalt,i alt,yhteensä,razem,ogółem,celkem,součet,spolu,összesen,toplam,ukupno,skupaj,kokku,' +
  'итого,итог,всего,разом,всього,общо,σύνολο,合計,合计,計,합계,รวม,tổng,jumlah,المجموع,الإجمالي,סה"כ';
/** Words that mean nothing but a total. */
const EXPLICIT_WORDS =
  'subtotal,subtotals,sub-total,sub total,grand total,grand totals,overall total,zwischensumme,gesamtsumme,endsumme,' +
  'gesamtbetrag,gesamtergebnis,teilergebnis,sous-total,sous total,total général,total general,total geral,subtotale,' +
  'totale complessivo,totale generale,subtotaal,eindtotaal,delsumma,totalsumma,delsum,välisumma,mezisoučet,' +
  'suma końcowa,végösszeg,ara toplam,genel toplam,общий итог,小計,小计,総計,总计,總計,集計,汇总,소계,총계';

const words = new Set(`${GENERAL_WORDS},${EXPLICIT_WORDS}`.split(','));
const explicitWords = new Set(EXPLICIT_WORDS.split(','));
const MAX_LABEL_LENGTH = 200;

export interface TotalLabel {
  /** The label with `*` for the name of a group, such as `* total` for `North Total`. */
  pattern: string;
  /** `explicit` cannot be a name, `bare` is a general word alone, and `qualified` is one beside other text. */
  kind: 'explicit' | 'bare' | 'qualified';
}

/** Finds a word for a total at the start or the end of `text`. */
export function parseTotalLabel(text: string): TotalLabel | undefined {
  if (text.length > MAX_LABEL_LENGTH) return undefined;
  const tokens = text
    .normalize()
    .toLowerCase()
    .split(/[\s:：*=(),./_]+/)
    .filter((token) => token !== '' && !/^-+$/.test(token));
  for (const tokenCount of [2, 1]) {
    const [prefix, suffix] = [tokens.slice(0, tokenCount).join(' '), tokens.slice(-tokenCount).join(' ')];
    const word = words.has(prefix) ? prefix : words.has(suffix) ? suffix : undefined;
    if (word === undefined) continue;
    const isAlone = tokens.length <= tokenCount;
    const isExplicit = explicitWords.has(word) || (isAlone && text.trimEnd().endsWith(':'));
    return {
      pattern: isAlone ? word : word === prefix ? `${word} *` : `* ${word}`,
      kind: isExplicit ? 'explicit' : isAlone ? 'bare' : 'qualified',
    };
  }
  return undefined;
}

const ALTERNATIVES = [...words].join('|');
const ANYWHERE = new RegExp(ALTERNATIVES, 'i');
const PREFIX = new RegExp(`^(?:${ALTERNATIVES})(?![a-z])`, 'i');
const SUFFIX = new RegExp(`(?<=${ALTERNATIVES})`, 'iy');

/** A 15-bit hash of three character codes, which is the same for both cases of an ASCII letter. */
function hashTrigram(first: number, second: number, third: number): number {
  return Math.imul(((first | 32) << 16) ^ ((second | 32) << 8) ^ (third | 32), 0x9e3779b1) >>> 17;
}

/** Marks the hashes of the first and the last three characters of each word. */
const trigrams = new Uint8Array(1 << 15);
for (const word of words) {
  for (const variant of [word, word.toUpperCase(), word[0]!.toUpperCase() + word.slice(1)]) {
    for (const index of [0, variant.length - 3]) {
      trigrams[hashTrigram(variant.charCodeAt(index), variant.charCodeAt(index + 1), variant.charCodeAt(index + 2))] =
        1;
    }
  }
}

/** A filter for `parseTotalLabel`, which is too slow to run on every row. Most texts fail it after a few characters. */
export function mayBeTotalLabel(text: string): boolean {
  const length = text.length;
  if (length === 0) return false;
  const first = text.charCodeAt(0);
  const last = text.charCodeAt(length - 1);
  // Padding, decoration, and the scripts whose words are shorter than a trigram.
  if (first <= 42 || first === 45 || first === 61 || last <= 32 || last === 58 || (first | last) >= 0x2e80) {
    return ANYWHERE.test(text);
  }
  if (length < 3) return false;
  // Neither end of a word is a digit.
  if (first > 64 && trigrams[hashTrigram(first, text.charCodeAt(1), text.charCodeAt(2))] && PREFIX.test(text))
    return true;
  if (last <= 64 || !trigrams[hashTrigram(text.charCodeAt(length - 3), text.charCodeAt(length - 2), last)])
    return false;
  SUFFIX.lastIndex = length;
  return SUFFIX.test(text);
}
