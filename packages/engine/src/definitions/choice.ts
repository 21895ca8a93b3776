import { z } from 'zod';
import { formatIssue } from './issues.ts';

export type RawObject = Readonly<Record<string, unknown>>;

export function isRawObject(value: unknown): value is RawObject {
  return value instanceof Object && !Array.isArray(value);
}

/** A union of object schemas, discriminated by a key such as `type`. */
export interface Choice<T> {
  /** Builds and applies only the selected shape, so that only its messages are reported. */
  parser: z.ZodType<T>;
  /** Every shape, for editors and the reference. */
  shapes(): z.ZodObject[];
}

export interface ChoiceMember {
  name: string;
  /** The first shape is the default. */
  shapes(): [z.ZodObject, ...z.ZodObject[]];
}

/** `selectShape` returns the index of the member's shape that applies to the raw object. */
export function createChoice<T>(
  key: string,
  listMembers: () => ChoiceMember[],
  selectShape: (raw: RawObject) => number = () => 0,
): Choice<T> {
  const built = new Map<ChoiceMember, ReturnType<ChoiceMember['shapes']>>();
  const getShapes = (member: ChoiceMember) => built.get(member) ?? built.set(member, member.shapes()).get(member)!;
  // Listed on first use, after plugins have registered their components.
  let cachedMembers: ChoiceMember[] | undefined;
  const getMembers = () => (cachedMembers ??= listMembers());

  const nameSchema = z.lazy(() => z.enum(getMembers().map(({ name }) => name)));
  const parser = z.looseObject({ [key]: nameSchema }).transform((raw, context) => {
    const shapes = getShapes(getMembers().find(({ name }) => name === raw[key])!);
    const result = (shapes[selectShape(raw)] ?? shapes[0]).safeParse(raw, { error: formatIssue });
    if (result.success) return result.data as T;
    context.issues.push(...(result.error.issues as z.core.$ZodRawIssue[]));
    return z.NEVER;
  });
  return { parser, shapes: () => getMembers().flatMap(getShapes) };
}
