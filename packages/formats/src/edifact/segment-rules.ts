import type { SegmentRules } from '../edi/segment-rules.ts';

const elementsWithLeadingQualifier: Record<string, number[]> = {
  ADR: [2],
  CUX: [2],
  MEA: [3],
  PNA: [5, 6, 7, 8, 9],
  RNG: [2],
};

export const edifactSegmentRules: SegmentRules = {
  repeatedElements: {
    ALI: [[3, 7, 1]],
    GID: [[2, 6, 1]],
    GIN: [[2, 6, 1]],
    GIR: [[2, 6, 1]],
    PIA: [[2, 6, 1]],
    PNA: [[5, 9, 1]],
    STS: [[3, 7, 1]],
  },
  repeatedComponents: {
    ADR: [[2, 2, 6]],
    ALC: [[5, 4, 5]],
    CAV: [[1, 4, 5]],
    CCI: [[3, 4, 5]],
    FII: [[2, 2, 3]],
    FTX: [[4, 1, 5]],
    GIN: [2, 3, 4, 5, 6].map((element) => [element, 1, 2]),
    IMD: [[3, 4, 5]],
    NAD: [
      [3, 1, 5],
      [4, 1, 5],
      [5, 1, 4],
    ],
    PAT: [[2, 4, 5]],
    PCI: [[2, 1, 10]],
    TOD: [[3, 4, 5]],
  },
  // A qualifier shares a composite with its value.
  qualifiers: {},
  // A sender must release a separator that is data.
  isSimpleElement: () => false,
  startsWithQualifier: (tag, element) => elementsWithLeadingQualifier[tag]?.includes(element) === true,
  findDateQualifier: (tag, element, component) => (tag === 'DTM' ? [element, component + 1] : undefined),
  allowsShortDates: false,
};
