/** The console's files by their name under `/assets/`, as `infra/toolchain/console.js` compiles them. */
declare const assets: Record<string, { type: string; text: string; etag: string }>
export default assets
