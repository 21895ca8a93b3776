/** The text with its byte order mark, or null if the bytes are not UTF-8. */
export function decodeUtf8(bytes: ArrayBuffer): string | null {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return null;
  }
}

export function readAsBase64(file: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).replace(/^.*,/, ''));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

/** The file selected in the form field `file`. With no selection, the browser sends a file with an empty name. */
export function getFileField(fields: FormData): File | undefined {
  const file = fields.get('file');
  return file instanceof File && file.name ? file : undefined;
}

export async function readAsText(file: File): Promise<string> {
  const text = decodeUtf8(await file.arrayBuffer());
  if (text === null) throw new Error(`${file.name} is not UTF-8 text. Save it as UTF-8 and load it again.`);
  return text.replace(/^\uFEFF/, '');
}
