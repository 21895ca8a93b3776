import { escapeCellText } from './cell-text.ts';

const declaration = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const schemas = 'http://schemas.openxmlformats.org';
const main = `${schemas}/spreadsheetml/2006/main`;
const relationshipTypes = `${schemas}/officeDocument/2006/relationships`;
const contentTypes = 'application/vnd.openxmlformats-officedocument.spreadsheetml';

export const sheetPath = 'xl/worksheets/sheet1.xml';

/** Indexes into `cellXfs` below. */
export const styles = { heading: 1, date: 2, datetime: 3 };

function createRelationships(targets: Record<string, string>): string {
  const list = Object.entries(targets).map(
    ([type, target], index) =>
      `<Relationship Id="rId${index + 1}" Type="${relationshipTypes}/${type}" Target="${target}"/>`,
  );
  return `${declaration}<Relationships xmlns="${schemas}/package/2006/relationships">${list.join('')}</Relationships>`;
}

/** Every part of a workbook but its one sheet. */
export function createStaticParts(sheetName: string): Record<string, string> {
  const name = escapeCellText(sheetName).replaceAll('"', '&quot;');
  return {
    '[Content_Types].xml': `${declaration}<Types xmlns="${schemas}/package/2006/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Default Extension="xml" ContentType="application/xml"/>
<Override PartName="/xl/workbook.xml" ContentType="${contentTypes}.sheet.main+xml"/>
<Override PartName="/xl/styles.xml" ContentType="${contentTypes}.styles+xml"/>
<Override PartName="/${sheetPath}" ContentType="${contentTypes}.worksheet+xml"/>
</Types>`,
    '_rels/.rels': createRelationships({ officeDocument: 'xl/workbook.xml' }),
    'xl/_rels/workbook.xml.rels': createRelationships({ worksheet: 'worksheets/sheet1.xml', styles: 'styles.xml' }),
    'xl/workbook.xml': `${declaration}<workbook xmlns="${main}" xmlns:r="${relationshipTypes}">
<bookViews><workbookView/></bookViews><sheets><sheet name="${name}" sheetId="1" r:id="rId1"/></sheets>
</workbook>`,
    'xl/styles.xml': `${declaration}<styleSheet xmlns="${main}">
<numFmts count="2"><numFmt numFmtId="164" formatCode="yyyy\\-mm\\-dd"/>
<numFmt numFmtId="165" formatCode="yyyy\\-mm\\-dd\\ hh:mm:ss"/></numFmts>
<fonts count="2"><font><sz val="11"/><name val="Calibri"/></font>
<font><b/><sz val="11"/><name val="Calibri"/></font></fonts>
<fills count="2"><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>
<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>
<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>
<cellXfs count="4"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>
<xf numFmtId="0" fontId="1" fillId="0" borderId="0" xfId="0" applyFont="1"/>
<xf numFmtId="164" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/>
<xf numFmtId="165" fontId="0" fillId="0" borderId="0" xfId="0" applyNumberFormat="1"/></cellXfs>
<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles>
</styleSheet>`,
  };
}

/** The columns are wide enough for a date and time, which would otherwise show as `####`. */
export function createSheetStart(freezeHeader: boolean): string {
  const pane = freezeHeader ? '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>' : '';
  const view = `<sheetViews><sheetView workbookViewId="0">${pane}</sheetView></sheetViews>`;
  return `${declaration}<worksheet xmlns="${main}">${view}<sheetFormatPr defaultColWidth="19" defaultRowHeight="15"/><sheetData>`;
}

export const sheetEnd = '</sheetData></worksheet>';
