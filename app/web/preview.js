// Showing a picture the way up that the service reads it.

import { send } from "./service.js";

const METADATA_BYTES = 2 ** 20; // a JPEG's metadata comes before its pixels
const TURNED_BY_XMP = /tiff:Orientation\s*(=\s*["']|>)\s*[2-8]/;

// Browsers turn a JPEG by its Exif data as the service does, but they ignore its XMP. Other formats
// they may turn otherwise, or not show at all.
export async function browserShowsAsRead(file) {
  const start = new Uint8Array(await file.slice(0, METADATA_BYTES).arrayBuffer());
  return start[0] === 0xff && start[1] === 0xd8 && !TURNED_BY_XMP.test(new TextDecoder("latin1").decode(start));
}

// An upright JPEG that the service makes of any picture that it reads.
export const previewOf = async (file, signal) => (await send("web/preview", file, signal)).blob();
