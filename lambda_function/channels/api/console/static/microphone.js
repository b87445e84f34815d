// Records one utterance, as the WAV file that a robot's ears would make of it.

const RATE = 16_000;
const TICK_MS = 50;
const END_MS = 900;
const WAIT_MS = 8_000;
const LONGEST_MS = 30_000;
const LOUD = 0.02;

/** Ends at a pause after speech, or when `signal` is aborted. Gives null if all was quiet. */
export async function record(context, signal, showLevel) {
  const stream = await navigator.mediaDevices.getUserMedia({ audio: true });
  try {
    const recorder = new MediaRecorder(stream);
    const recorded = new Promise((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data)));
    recorder.start();
    const hasSpoken = await untilAPause(context, stream, signal, showLevel);
    recorder.stop();
    if (!hasSpoken) return null;
    const file = await (await recorded).arrayBuffer();
    return wav(await new OfflineAudioContext(1, 1, RATE).decodeAudioData(file));
  } finally {
    for (const track of stream.getTracks()) track.stop();
  }
}

async function untilAPause(context, stream, signal, showLevel) {
  const analyser = new AnalyserNode(context);
  const samples = new Float32Array(analyser.fftSize);
  context.createMediaStreamSource(stream).connect(analyser);
  const started = performance.now();
  let loudAt = null;
  for (let now = started; !signal.aborted && now - started < LONGEST_MS; now = performance.now()) {
    analyser.getFloatTimeDomainData(samples);
    const level = Math.hypot(...samples) / Math.sqrt(samples.length);
    showLevel(level);
    if (level > LOUD) loudAt = now;
    if (loudAt ? now - loudAt > END_MS : now - started > WAIT_MS) break;
    await new Promise((resolve) => setTimeout(resolve, TICK_MS));
  }
  return loudAt !== null;
}

function wav(buffer) {
  const samples = Int16Array.from(buffer.getChannelData(0), (each) => Math.max(-1, Math.min(1, each)) * 32767);
  const words = (...numbers) => new Uint32Array(numbers);
  const halves = (...numbers) => new Uint16Array(numbers);
  const format = [halves(1, 1), words(RATE, 2 * RATE), halves(2, 16)]; // PCM, one channel, 16 bits.
  const size = samples.byteLength;
  return new Blob(["RIFF", words(36 + size), "WAVEfmt ", words(16), ...format, "data", words(size), samples], {
    type: "audio/wav",
  });
}
