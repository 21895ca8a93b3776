import { readFile, stat } from 'node:fs/promises';
import { XmlDecoder } from '@yardmaster/engine';
import { getErrorMessage } from '@yardmaster/protocol';
import { SaxesParser } from 'saxes';
import { explainFileError } from '../file-error.ts';

const MAX_BYTES = 1024 * 1024;

export interface Property {
  /** Without its namespace prefix. */
  name: string;
  line: number;
  text: string;
  /** Set if the element is not a plain text child of `<properties>`. */
  structureError?: string;
}

async function readXml(file: string): Promise<string> {
  if ((await stat(file).catch(explainFileError(file))).size > MAX_BYTES)
    throw new Error(`${file} is over 1 MB, which is too large for a cluster manager's configuration`);
  const bytes = await readFile(file).catch(explainFileError(file));
  try {
    return new XmlDecoder(undefined).push(bytes, true);
  } catch (error) {
    const cause = getErrorMessage(error).replace(
      /set read\.encoding.*/,
      'name the encoding in its XML declaration, or save it as UTF-8',
    );
    throw new Error(`${file}: ${cause}`, { cause: error });
  }
}

/**
 * Returns the children of `<properties>`, in any namespace and at any depth, and all other elements that have a value.
 */
export async function readProperties(file: string): Promise<Property[]> {
  const parser = new SaxesParser({ fileName: file });
  const openElements: (Property & { hasChildren?: true; hasAttributes: boolean })[] = [];
  const properties: Property[] = [];
  let hasProperties = false;
  const addText = (text: string): void => void (openElements.length > 0 && (openElements.at(-1)!.text += text));
  parser.on('text', addText);
  parser.on('cdata', addText);
  parser.on('opentag', (tag) => {
    const name = tag.name.replace(/^.*:/, '');
    hasProperties ||= name === 'properties';
    if (openElements.length > 0) openElements.at(-1)!.hasChildren = true;
    const hasAttributes = Object.keys(tag.attributes).some((key) => !/^xmlns$|:/.test(key));
    openElements.push({ name, line: parser.line, text: '', hasAttributes });
  });
  parser.on('closetag', () => {
    const { name, line, hasChildren, hasAttributes, ...rest } = openElements.pop()!;
    const property = { name, line, text: rest.text.trim() };
    if (openElements.at(-1)?.name === 'properties') {
      if (hasChildren) properties.push({ ...property, structureError: 'it holds elements, and not a value' });
      else if (hasAttributes && !property.text)
        properties.push({ ...property, structureError: 'it has attributes, and no text' });
      else properties.push(property);
    } else if (
      !hasChildren &&
      (property.text || hasAttributes) &&
      ![...openElements, property].some((element) => element.name === 'properties')
    ) {
      properties.push({ ...property, structureError: 'it stands outside <properties>' });
    }
  });
  // Tolerate blank lines before the XML declaration.
  const [, blank, xml] = /^(\s*)(.*)$/s.exec(await readXml(file))!;
  parser.line += blank!.split('\n').length - 1;
  parser.write(xml!).close();
  if (!hasProperties) throw new Error(`${file} has no <properties> element, so it is no clusterManagerConfig.xml`);
  return properties;
}
