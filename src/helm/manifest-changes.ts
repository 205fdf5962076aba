import { parseAcceptedManifest, SEPARATOR, type ManifestObject } from './manifest.js';

// Changes to whole documents of a stored manifest. The text of all other documents stays as it is.

type Chosen = (object: ManifestObject) => boolean;

// YAML has more line breaks than the line feed, and each would end a comment.
const LINE_START = /(^|[\n\r\u0085\u2028\u2029])(?=[^\n\r])/g;
const COMMENT_START = /(^|[\n\r\u0085\u2028\u2029])# /g;

function holdsOnly(document: string, chosen: Chosen): boolean {
  const { objects, skipped } = parseAcceptedManifest(document);
  return !skipped && objects.length > 0 && objects.every(chosen);
}

/** The note on an object that the release still wanted when a later revision dropped it. */
export const KEPT_NOTE = 'it was kept when the release dropped it';

function headingOf(note: string): string {
  return `\n# helm-guard commented this out, because ${note}.\n`;
}

/** Turns the chosen documents into comments, so that nothing of them is lost. */
export function commentOut(text: string, chosen: Chosen, note: string): string {
  const change = (document: string): string =>
    holdsOnly(document, chosen)
      ? headingOf(note) + document.replace(/^\s*\n/, '').replace(LINE_START, '$1# ')
      : document;
  return text.split(SEPARATOR).map(change).join('---');
}

/** Undoes `commentOut` for the chosen documents that were given this note. */
export function restore(text: string, chosen: Chosen, note: string): string {
  const heading = headingOf(note);
  const change = (document: string): string => {
    if (!document.startsWith(heading)) return document;
    const restored = `\n${document.slice(heading.length).replace(COMMENT_START, '$1')}`;
    return holdsOnly(restored, chosen) ? restored : document;
  };
  return text.split(SEPARATOR).map(change).join('---');
}

/** The objects that were commented out with this note. */
export function commentedOut(text: string, note: string): ManifestObject[] {
  const heading = headingOf(note);
  const documents = text.includes(heading)
    ? text.split(SEPARATOR).filter((part) => part.startsWith(heading))
    : [];
  return documents.flatMap((document) => parseAcceptedManifest(restore(document, () => true, note)).objects);
}

/** Gives the chosen documents another apiVersion. One that is not laid out plainly stays as it is. */
export function setApiVersion(text: string, chosen: Chosen, apiVersion: string): string {
  const change = (document: string): string => {
    if (!holdsOnly(document, chosen)) return document;
    const changed = document.replace(/(?<=(?:^|[{,]\s*)"?apiVersion"?:[ \t]*["']?)[\w./-]+/m, apiVersion);
    return holdsOnly(changed, (object) => object.apiVersion === apiVersion) ? changed : document;
  };
  return text.split(SEPARATOR).map(change).join('---');
}

/** Appends the chosen documents of another manifest. */
export function append(text: string, chosen: Chosen, other: string): string {
  const documents = other.split(SEPARATOR).filter((document) => holdsOnly(document, chosen));
  const heading = '\n---\n# helm-guard added this, because it was kept when this revision dropped it.\n';
  return text + documents.map((document) => heading + document).join('');
}
