import { duration, TargetError } from '@yardmaster/connectors';
import { DataError, Decimal, Decoder, parseJson, stringifyJson } from '@yardmaster/formats';
import { DROP, ExpressionError } from '@yardmaster/profile';
import { z } from 'zod';

/** Passed to a plugin instead of imports, so that it uses the engine's instances of zod and of the error classes. */
export const pluginApi = {
  z,
  duration,
  DataError,
  TargetError,
  ExpressionFault: ExpressionError,
  DROP,
  Decimal,
  Decoder,
  parseJson,
  stringifyJson,
};
