import type { SourceLocation } from '@yardmaster/formats';
import { z } from 'zod';
import type { EvaluationContext } from '../library.ts';
import type { StepCompiler } from './step-compiler.ts';

/** Returned by a step to drop the record. */
export const DROP = Symbol('drop');

/** A record buffered by a step. `place` is its location in the input; the name is part of the plugin API. */
export interface BufferedRecord {
  record: unknown;
  place: SourceLocation;
  /** Its length as JSON, in characters. */
  size: number;
}

/** Buffers the records of one run. */
export interface RecordBuffer {
  /** May return a record that is ready for the next step. */
  add(record: unknown, location: SourceLocation): BufferedRecord | undefined;
  finish(): Iterable<BufferedRecord>;
  close(): void;
}

/** A compiled step. It never mutates a record, and throws an `ExpressionError` to reject one. */
export type Stage =
  | { kind: 'each'; apply(record: unknown, context: EvaluationContext): unknown }
  | { kind: 'split'; apply(record: unknown, context: EvaluationContext): unknown[] }
  | { kind: 'await'; start(context: EvaluationContext): (record: unknown) => Promise<unknown> }
  | { kind: 'hold'; start(context: EvaluationContext): RecordBuffer };

export interface StepKind<Schema extends z.ZodType = z.ZodType> {
  /** Describes the step and its options. The reference is generated from it. */
  schema: Schema;
  /** The effect on the input's fields: `kept`, `replaced` by computed ones, `nested` in the result, or `unknown`. */
  fields: 'kept' | 'replaced' | 'nested' | 'unknown';
  /** The output is a list, even where the input is one document. */
  splits?: boolean;
  /** No state between records and no side effects, so any thread may process any record. */
  stateless?: boolean;
  /** The same records always give the same result, unless its expressions differ between attempts. */
  deterministic?: boolean;
  /** It runs user code or calls another system, so it may block its thread or have effects outside the job. */
  sideEffects?: boolean;
  /** Its result depends on data outside the job, so another attempt may give another result. */
  readsExternalData?: boolean;
  /** It may assign the chain's variables. */
  setsVars?: boolean;
  /** Must run no user code, since it is also used to validate a profile. */
  compile(options: z.output<Schema>, compiler: StepCompiler): Stage;
}

export function defineStep<Schema extends z.ZodType>(kind: StepKind<Schema>): StepKind<Schema> {
  return kind;
}

/** YAML parses `true` and `5` as non-strings, and an editor must accept them. */
export const expression = z.union([z.string(), z.number(), z.boolean(), z.null()]);

/** An expression, or arrays and objects of them. Validated by compilation, which gives better errors than a union. */
export const tree = z.unknown().refine((value) => value !== undefined, 'is required');
