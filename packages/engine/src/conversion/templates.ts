import type { Escape } from '@yardmaster/connectors';
import { compileTemplate, ProfileError, type UsageMap, type Values } from '@yardmaster/profile';
import type { Json } from '@yardmaster/protocol';
import type { Options } from '../definitions/connector-options.ts';
import { findEscape, TEMPLATE_NAMES, findTemplates } from '../definitions/option-text.ts';
import { formatPath } from '../definitions/parse-yaml.ts';
import type { Library } from './conversion.ts';
import { withErrorContext } from './job-error.ts';
import { replaceAtPath, resolveSecretsInText } from './options.ts';

export interface CompiledOptions {
  uses: UsageMap[];
  render(values: Values): Options;
}

/**
 * Compiles options that may contain `${...}`. Each is rendered once, from its source text, so that neither data nor a
 * secret is ever parsed as a template. `templates` lists the options that accept data; `name` prefixes error messages.
 */
export function compileOptions(
  options: Options,
  templates: Readonly<Record<string, Escape>>,
  name: string,
  library: Library,
  names: readonly string[] = TEMPLATE_NAMES,
): CompiledOptions {
  let staticOptions: Json = options;
  const uses: UsageMap[] = [];
  const renderers: ((tree: Json, values: Values) => Json)[] = [];
  for (const [path, text] of findTemplates(options)) {
    const option = `${name}.${formatPath(path)}`;
    const escape = findEscape(templates, path);
    if (escape) {
      const template = withErrorContext(option, () => compileTemplate(text, names, library, escape));
      const secrets = template.uses.has('secrets') && Object.fromEntries(library.secrets);
      uses.push(template.uses);
      renderers.push((tree, values) => {
        const rendered = withErrorContext(option, () =>
          secrets ? renderWithSecrets(template, values, secrets) : template.render(values),
        );
        return replaceAtPath(tree, path, rendered);
      });
    } else {
      staticOptions = replaceAtPath(
        staticOptions,
        path,
        withErrorContext(option, () => resolveSecretsInText(text, library)),
      );
    }
  }
  return {
    uses,
    render: (values) => renderers.reduce<Json>((tree, render) => render(tree, values), staticOptions) as Options,
  };
}

/** Errors can quote values, so on failure it renders again with placeholder secrets and throws that error. */
function renderWithSecrets(
  template: ReturnType<typeof compileTemplate>,
  values: Values,
  secrets: Record<string, string>,
): string {
  try {
    return template.render({ ...values, secrets });
  } catch {
    const placeholders = Object.fromEntries(Object.keys(secrets).map((name) => [name, `[secret ${name}]`]));
    template.render({ ...values, secrets: placeholders });
    throw new ProfileError('the value of a secret cannot be used here');
  }
}
