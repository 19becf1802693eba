import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { freePort } from '../../infra/sandbox/ports.ts'
import { callJson, startServer } from '../../infra/sandbox/server-process.ts'
import { ensureTestProgram } from './programs.ts'
import { afterFile, scratchFolder } from './stackhand.ts'

export const ADMIN = 'boss'
export const passwordOf = (login) => `${login}-password`

/** A real Gitea on loopback, which calls nothing else. It is stopped after the test file. */
export async function startGiteaServer() {
  const [program, folder] = [await ensureTestProgram('gitea'), scratchFolder()]
  // Its package brings a git of its own.
  const PATH = `${dirname(program)}:${process.env.PATH}`
  const { address, stop } = await startServer('Gitea', folder, async () => {
    const port = await freePort()
    const address = `http://127.0.0.1:${port}`
    writeFileSync(join(folder, 'app.ini'), settings(folder, port))
    writeHooks(join(folder, 'git-hooks'))
    const admin = `admin user create --admin --username ${ADMIN} --password ${passwordOf(ADMIN)} --email boss@example.com`
    const script = `"$0" -c "$1" migrate && "$0" -c "$1" ${admin}; exec "$0" -c "$1" web`
    return {
      command: ['env', `PATH=${PATH}`, 'sh', '-c', script, program, join(folder, 'app.ini')],
      kill: true,
      ready: () => callJson(`${address}/api/v1/version`).then(() => ({ address })),
    }
  })
  afterFile(stop)
  return { address, PATH }
}

/** Each git hook starts the whole program, so only those run that tell Gitea of a user's push. No test protects a branch. */
function writeHooks(folder) {
  mkdirSync(folder, { recursive: true })
  for (const name of ['post-receive', 'proc-receive']) {
    const script = `#!/bin/sh\n[ "$GITEA_INTERNAL_PUSH" = true ] || exec hooks/${name}\n`
    writeFileSync(join(folder, name), script, { mode: 0o755 })
  }
}

const settings = (folder, port) => `
WORK_PATH = ${folder}
; Gitea's own switch for running as root, as tests in a container do. This server lives for one test file, on loopback.
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[git.config]
core.hooksPath = ${folder}/git-hooks
[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 30
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[federation]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
`
