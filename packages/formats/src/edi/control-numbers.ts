/** ISA13 and GS06 have nine digits. */
const MAX_X12_CONTROL_NUMBER = 999_999_999;
/** UNB and UNG allow 14 characters. */
const MAX_EDIFACT_CONTROL_NUMBER = 99_999_999_999_999;
const MAX_NAME_LENGTH = 200;

/** Whether `name` has the form that `getCounterName` returns. */
export function isCounterName(name: string): boolean {
  return name.length <= MAX_NAME_LENGTH && /^(edifact|x12) \P{Cc}+:\w* to \P{Cc}+:\w*( groups)?$/u.test(name);
}

/** `counter` is a counter's name, or just the standard with which that starts. */
export function getMaxControlNumber(counter: string): number {
  return counter.startsWith('x12') ? MAX_X12_CONTROL_NUMBER : MAX_EDIFACT_CONTROL_NUMBER;
}

/** The control number for a counter's `value`. After the highest comes 1. */
export function wrapControlNumber(counter: string, value: number): number {
  return ((value - 1) % getMaxControlNumber(counter)) + 1;
}
