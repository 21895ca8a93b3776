import type { SegmentRules } from '../edi/segment-rules.ts';

function listNumbers(first: number, last: number, step = 1): number[] {
  return Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, index) => first + index * step);
}

/** Parses `3>4 6>7,8`: element 3 qualifies element 4, and element 6 the elements 7 and 8. */
function parseQualifiers(text: string): [number, ...number[]][] {
  return text.split(' ').map((rule) => rule.split(/[>,]/).map(Number) as [number, ...number[]]);
}

function mapValues<From, To>(table: Record<string, From>, convert: (value: From) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(table).map(([tag, value]) => [tag, convert(value)]));
}

/** The elements from `first` to `last` are pairs, each of a qualifier or key and then its value. */
const repeatedPairs: Record<string, [first: number, last: number]> = {
  ACK: [7, 26],
  G17: [4, 7],
  G68: [5, 8],
  IT1: [6, 25],
  LIN: [2, 31],
  PER: [3, 8],
  PLB: [3, 14],
  PO1: [6, 25],
  POC: [8, 27],
  SDQ: [3, 22],
  SLN: [9, 28],
  W01: [4, 7],
  W07: [4, 7],
  W12: [7, 10],
};

/** Qualifiers and units outside of `repeatedPairs`. */
const singleQualifiers: Record<string, string> = {
  ACK: '3>2 4>5',
  ADX: '3>4',
  AT8: '1>3 2>3 6>7',
  BPR: '6>7 8>9 12>13 14>15',
  CAD: '7>8',
  CAS: '2>3,4 5>6,7 8>9,10 11>12,13 14>15,16 17>18,19',
  CTP: '2>3 5>4 6>7',
  CTT: '4>3 6>5',
  CUR: '7>8',
  DMG: '1>2',
  DTM: '5>6',
  EB: '9>10',
  ENT: '3>4 6>7 8>9',
  FOB: '4>5',
  G61: '3>4',
  G62: '1>2 3>4',
  HSD: '1>2',
  INS: '11>12',
  ISS: '2>1 4>3 6>5',
  IT1: '5>4',
  L11: '2>1',
  MAN: '4>5',
  MEA: '4>3,5,6,8',
  N1: '3>4',
  N4: '5>6',
  NM1: '8>9',
  PAT: '5>6 7>8',
  PO1: '3>2 5>4',
  PO4: '3>2 5>6 7>6 9>8 13>10,11,12',
  POC: '7>6',
  PRV: '2>3',
  PWK: '5>6',
  QTY: '3>2',
  RMR: '1>2 7>8',
  SAC: '6>7 9>10',
  SCH: '8>9',
  SLN: '5>4 7>6',
  SN1: '6>5',
  SV1: '3>4',
  SV2: '4>5',
  TD1: '1>2 6>7 8>7 10>9',
  TD3: '4>5 6>5',
  TD5: '2>3 7>8 10>11',
  TXI: '4>5',
};

/** Composites that hold a qualifier, a procedure code and four modifiers. */
const procedures: Record<string, number[]> = { SV1: [1], SV2: [2], SV3: [1], SV5: [1], SVC: [1, 6], SVD: [3] };

const composites: Record<string, number[]> = {
  ...procedures,
  AK4: [1],
  CLM: [5, 11],
  CLP: [11],
  CTP: [5, 11],
  CTX: [1, 5, 6],
  DMG: [5],
  EB: [13, 14],
  EQ: [2, 5],
  HI: listNumbers(1, 12),
  IK4: [1],
  INS: [6],
  K3: [3],
  MEA: [4],
  N9: [7],
  PLB: listNumbers(3, 13, 2),
  POC: [5],
  PRV: [5],
  PWK: [8],
  QTY: [3],
  REF: [4],
  SLN: [5],
  STC: [1, 10, 11],
  SV1: [1, 7],
  SV3: [1, 4, 11],
  TOO: [3],
  UM: [4, 5],
};

/** The element that holds a date whose format the element before it gives. */
const qualifiedDates: Record<string, number> = { DMG: 2, DTM: 6, DTP: 3, INS: 12, PAT: 6 };

const qualifiers = mapValues(singleQualifiers, parseQualifiers);
for (const [tag, [first, last]] of Object.entries(repeatedPairs)) {
  (qualifiers[tag] ??= []).push(...listNumbers(first, last, 2).map((key): [number, number] => [key, key + 1]));
}

const repeatedComponents = mapValues(procedures, (elements) =>
  elements.flatMap((element): [number, number, number][] => [
    [element, 1, 2],
    [element, 3, 6],
  ]),
);
repeatedComponents.SV1!.push([7, 1, 4]);
repeatedComponents.SV3!.push([11, 1, 4]);

export const x12SegmentRules: SegmentRules = {
  repeatedElements: {
    ...mapValues(repeatedPairs, ([first, last]): [number, number, number][] => [[first, last, 2]]),
    AK5: [[2, 6, 1]],
    AK9: [[5, 9, 1]],
    CAS: [[2, 19, 3]],
    CRC: [[3, 7, 1]],
    HI: [[1, 12, 1]],
    IK5: [[2, 6, 1]],
    K1: [[1, 2, 1]],
    MAN: [
      [2, 3, 1],
      [1, 6, 3],
    ],
    MIA: [[20, 23, 1]],
    MOA: [[3, 7, 1]],
    MTX: [[2, 3, 1]],
    N2: [[1, 2, 1]],
    N3: [[1, 2, 1]],
    STC: [
      [1, 10, 9],
      [10, 11, 1],
    ],
  },
  repeatedComponents: {
    ...repeatedComponents,
    HI: listNumbers(1, 12).map((element) => [element, 1, 2]),
    TOO: [[3, 1, 5]],
  },
  qualifiers,
  isSimpleElement: (tag, element) => !composites[tag]?.includes(element),
  startsWithQualifier: () => true,
  findDateQualifier(tag, element, component) {
    if (tag === 'HI' && component === 4) return [element, 3];
    return qualifiedDates[tag] === element ? [element - 1, 1] : undefined;
  },
  allowsShortDates: true,
};
