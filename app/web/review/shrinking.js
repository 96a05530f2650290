// A worker that makes a small copy of a picture. On the page's own thread that would hold up typing.

const SIDE = 640;

onmessage = async ({ data: picture, ports: [reply] }) => {
  try {
    const whole = await createImageBitmap(picture);
    const scale = Math.min(1, SIDE / Math.max(whole.width, whole.height));
    const canvas = new OffscreenCanvas(Math.ceil(scale * whole.width), Math.ceil(scale * whole.height));
    const pen = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "medium" });
    pen.drawImage(whole, 0, 0, canvas.width, canvas.height);
    whole.close();
    reply.postMessage(await canvas.convertToBlob({ type: "image/jpeg", quality: 0.8 }));
  } catch {
    reply.postMessage(null);
  }
};
