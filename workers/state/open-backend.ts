import type { StateBackend } from './backend.ts'
import { FileBackend } from './file-backend.ts'

/** A relative `file://` URL starts at `folder`. `env` may hold AWS credentials that the process's own lacks. */
export async function openBackend(
  url: string,
  folder: string,
  env: Record<string, string | undefined> = {},
): Promise<StateBackend> {
  if (url.startsWith('file://')) return new FileBackend(url, folder)
  // The AWS SDK is slow to load.
  const [{ S3Backend }, { Bucket }] = await Promise.all([import('./s3-backend.ts'), import('./bucket.ts')])
  return new S3Backend(new Bucket(url, env))
}
