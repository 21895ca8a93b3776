import { resolveStepScalar } from '@yardmaster/profile';
import { z } from 'zod';
import { isRawObject, type RawObject } from './choice.ts';
import { connectionChoice, type ConnectionSpec, findResponseConnector } from './connector-options.ts';
import { BYTES, findFormat } from './format-options.ts';
import { validateStaticOptions, validateProfile } from './validate-profile.ts';
import type { Issue } from './issues.ts';
import { parseYaml, type Problem } from './parse-yaml.ts';
import { createProfileSchema, type ProfileSpec } from './profile-schema.ts';
import type { ScalarReader } from './yaml-values.ts';

export type ParsedSpec<Spec> = { spec: Spec; problems?: undefined } | { problems: Problem[] };

// Built on first use, after plugins have registered their steps.
const schema = z.lazy(() => createProfileSchema((choice) => choice.parser));

const readScalar: ScalarReader = (fullPath, value, source) => {
  const path = fullPath[0] === 'responses' ? fullPath.slice(2) : fullPath;
  if (path[0] === 'vars' && path.length === 2) return source;
  return path[0] === 'steps' && path.length > 2 ? resolveStepScalar(path.slice(2), value, source) : value;
};

interface ParseOptions {
  /** The default name, if the source has none. */
  name?: string;
  /** Additional validation that depends on more than the profile. Its issues also get a line and a column. */
  validate?: (spec: ProfileSpec) => Issue[];
}

/** Runs no user code. */
export function parseProfile(source: string, { name, validate }: ParseOptions = {}): ParsedSpec<ProfileSpec> {
  const completed = z.preprocess(
    (raw) => (isRawObject(raw) ? applyResponseFormats(applyDefaultFormats({ name, ...raw })) : raw),
    schema,
  );
  const parsed = parseYaml(source, completed, {
    readScalar,
    validate(spec) {
      const issues = validateProfile(spec);
      return issues.length > 0 || !validate ? issues : validate(spec);
    },
  });
  return parsed.problems ? parsed : { spec: parsed.value };
}

export function parseConnection(source: string): ParsedSpec<ConnectionSpec> {
  const parsed = parseYaml(source, connectionChoice.parser, {
    validate: ({ options }) => validateStaticOptions(options, ['options']),
  });
  return parsed.problems ? parsed : { spec: parsed.value };
}

/** Sets the formats that the source omits. Without `write`, the spec passes the bytes through. */
function applyDefaultFormats(profile: RawObject): RawObject {
  const { read = {}, write = {}, steps, responses, rejects } = profile;
  if (!isRawObject(read) || !isRawObject(write)) return profile;
  const namesNoFormat = (side: RawObject) => Object.keys(side).every((key) => key === 'wrapper');
  const makesOutput =
    rejects !== undefined ||
    !(namesNoFormat(write) || write.format === BYTES) ||
    (Array.isArray(responses) && responses.some((response) => isRawObject(response) && response.each === true));
  const converts = makesOutput || (Array.isArray(steps) && steps.length > 0);
  const needsRecords =
    converts ||
    (Array.isArray(responses) &&
      responses.some(
        (response) =>
          isRawObject(response) && (hasResponseOutput(response) || findResponseConnector(response.type)?.readsRecords),
      ));

  if (namesNoFormat(read) && !converts) {
    return {
      ...profile,
      read: needsRecords ? { ...read, format: 'json' } : profile.read && { ...read, format: BYTES },
      write: profile.write && { ...write, format: BYTES },
    };
  }
  // Records lose an XML document's namespaces, comments and element order, so an unmodified one passes through.
  const isWholeXml = read.format === 'xml' && read.records === undefined && read.encoding === undefined;
  const onlyValidates = Array.isArray(steps) && steps.every((step) => isRawObject(step) && 'validate' in step);
  if (isWholeXml && namesNoFormat(write) && !makesOutput && (steps === undefined || onlyValidates)) {
    return { ...profile, write: { ...write, format: BYTES } };
  }
  const filled = namesNoFormat(read) ? { ...read, format: 'json' } : read;
  return { ...profile, read: filled, write: 'format' in write ? write : deriveWriteSpec(filled, write) };
}

const hasResponseOutput = ({ steps, write }: RawObject): boolean => steps !== undefined || write !== undefined;

/** Sets the format of each response output to that of the profile, unless the response specifies one. */
function applyResponseFormats(profile: RawObject): RawObject {
  const { read, write, responses } = profile;
  if (!Array.isArray(responses) || !isRawObject(read)) return profile;
  const filled = responses.map((response: unknown) => {
    if (!isRawObject(response) || !hasResponseOutput(response)) return response;
    const responseWrite = response.write ?? {};
    if (!isRawObject(responseWrite) || 'format' in responseWrite) return response;
    return {
      ...response,
      write:
        isRawObject(write) && write.format !== BYTES
          ? { ...write, ...responseWrite }
          : deriveWriteSpec(read, responseWrite),
    };
  });
  return { ...profile, responses: filled };
}

/**
 * Derives `write` from the input format. If the writer requires options, such as a fixed layout, those of `read` are
 * used.
 */
function deriveWriteSpec(read: RawObject, write: RawObject): RawObject {
  const format = findFormat(read.format);
  if (!format) return read.format === BYTES ? { ...write, format: BYTES } : { format: BYTES };
  if (format.writeOptions.safeParse({}).success) return { ...write, format: format.name };
  const { format: _name, wrapper: _wrapper, ...options } = read;
  // An error in `read` is reported there, and not again for an implicit `write`.
  if (!format.readOptions.safeParse(options).success) return { format: BYTES };
  const shared = Object.entries(options).filter(([key]) => key in format.writeOptions.shape);
  return { ...Object.fromEntries(shared), ...write, format: format.name };
}
