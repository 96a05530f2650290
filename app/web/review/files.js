// What the person chose or dropped, as a list of `{ file, path }`.

// These are the endings that `swincap caption` takes from a folder. A test holds the two together.
const PHOTO = new RegExp(
  "\\.(jpg|jpeg|jpe|jfif|mpo|png|webp|gif|bmp|tif|tiff|avif|heic|heif|hif|jp2|j2k|jpf" +
    "|dng|cr2|cr3|crw|nef|nrw|arw|sr2|orf|rw2|rwl|raf|pef|srw|mrw)$",
  "i",
);
// Hidden files, and the folders in which other programs keep thumbnails and deleted files.
const HIDDEN = /(^|\/)(\.|(@eaDir|__MACOSX|#recycle|\$RECYCLE\.BIN)\/)/i;

export const isPhoto = ({ path }) => PHOTO.test(path);

// A folder may hold old review files, and text files of captions. So only one given by itself is opened.
export const isSheet = ({ path }) => /^[^/]*\.(csv|tsv|txt|xlsx?)$/i.test(path);

export const chosenFiles = (input) =>
  visible([...input.files].map((file) => ({ file, path: file.webkitRelativePath || file.name })));

export async function droppedFiles({ items }) {
  const found = [...items]
    .filter(({ kind }) => kind === "file")
    .map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry?.isDirectory ? filesUnder(entry) : [{ file, path: file.name }];
    });
  return visible((await Promise.all(found)).flat());
}

const visible = (found) => found.filter(({ path }) => !HIDDEN.test(path));

// What cannot be read has a null `file`.
async function filesUnder(entry) {
  const path = entry.fullPath.slice(1);
  if (HIDDEN.test(path)) return [];
  try {
    if (entry.isFile) return [{ file: await new Promise((...settle) => entry.file(...settle)), path }];
    const [reader, found] = [entry.createReader(), []];
    for (;;) {
      const some = await new Promise((...settle) => reader.readEntries(...settle)); // 100 at a time
      if (!some.length) return found;
      found.push(...(await Promise.all(some.map(filesUnder))).flat());
    }
  } catch {
    return [{ file: null, path }];
  }
}
