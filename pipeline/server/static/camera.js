export async function startCamera(video) {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow the camera only on localhost or over HTTPS. On a phone, Choose photos can take one.");
  }
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } });
  } catch (error) {
    throw new Error(`The camera cannot be used: ${error.message}.`);
  }
  await video.play();
}

export function stopCamera(video) {
  video.srcObject?.getTracks().forEach((track) => track.stop());
  video.srcObject = null;
}

let pictures = 0;

export async function takePicture(video) {
  const canvas = Object.assign(document.createElement("canvas"), { width: video.videoWidth, height: video.videoHeight });
  canvas.getContext("2d").drawImage(video, 0, 0);
  const content = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", 0.92));
  return new File([content], `camera ${++pictures}.jpg`, { type: "image/jpeg" });
}
