type ByTag<Rule> = Readonly<Record<string, readonly Rule[]>>;

/**
 * The segment rules of a standard that a layout does not declare. Elements and components are numbered from 1, as in
 * the standards.
 */
export interface SegmentRules {
  /** From `first` to `last`, every `step`th element holds a value of the same kind. */
  repeatedElements: ByTag<[first: number, last: number, step: number]>;
  /** The components from `first` to `last` are parts of one value, or values of the same kind. */
  repeatedComponents: ByTag<[element: number, first: number, last: number]>;
  /** The element `qualifier` has no meaning without one of the elements `values`. */
  qualifiers: ByTag<readonly [qualifier: number, ...values: number[]]>;
  /** The element has no components, so a component separator in it is data. */
  isSimpleElement(tag: string, element: number): boolean;
  /** The first component of the element only qualifies those after it. */
  startsWithQualifier(tag: string, element: number): boolean;
  /** The position of the code that gives the format of a date at this position. */
  findDateQualifier(tag: string, element: number, component: number): [element: number, component: number] | undefined;
  /** A date without a format qualifier may be YYMMDD. */
  allowsShortDates: boolean;
}
