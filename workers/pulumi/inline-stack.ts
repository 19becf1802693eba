import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import pulumi from '@pulumi/pulumi'
import automation from '@pulumi/pulumi/automation/index.js'
import { PROJECT, tokenOf } from '../../core/model/pulumi.ts'
import { messageOf } from '../../core/util/errors.ts'
import { SCRATCH_SECRETS, SCRATCH_STACK } from '../state/scratch-stack.ts'
import type { EngineResult, Host, Registration } from './protocol.ts'

const PARALLEL = 16
/** Until the engine has answered it, a registration takes about 100 KB in the SDK and in the engine. */
const MOST_UNANSWERED = 128
/** Sent in bursts, they take less processor time than one for each answer. */
const GOES_ON_AT = 32

class DeclaredResource extends pulumi.CustomResource {}

export interface Engine {
  command: automation.PulumiCommand
  /** Private to this runner. Each run makes it and removes it. */
  workDir: string
  env: Record<string, string>
}

const stateFileOf = ({ workDir }: Engine): string => join(workDir, '.pulumi/stacks', PROJECT, `${SCRATCH_STACK}.json`)

export function seedState(engine: Engine, checkpoint: string): void {
  mkdirSync(dirname(stateFileOf(engine)), { recursive: true, mode: 0o700 })
  writeFileSync(stateFileOf(engine), checkpoint)
}

/** One `pulumi up` on a private copy of the state, through the Automation API. `begin` is called when the program starts. */
export async function runInlineStack(
  engine: Engine,
  seed: string,
  begin: () => Promise<Registration[]>,
  host: Host,
): Promise<EngineResult> {
  const { workDir } = engine
  const settings = { secretsprovider: SCRATCH_SECRETS.url, encryptedkey: SCRATCH_SECRETS.encryptedkey }
  seedState(engine, seed)
  writeFileSync(join(workDir, '.pulumi/meta.yaml'), 'version: 1\n')
  writeFileSync(join(workDir, 'Pulumi.yaml'), JSON.stringify({ name: PROJECT, runtime: 'nodejs' }))
  writeFileSync(join(workDir, `Pulumi.${SCRATCH_STACK}.yaml`), JSON.stringify(settings))

  let error: string | undefined
  try {
    const workspace = await automation.LocalWorkspace.create({
      workDir,
      pulumiCommand: engine.command,
      program: async () => register(await begin(), host),
      envVars: { ...engine.env, PULUMI_BACKEND_URL: `file://${workDir}` },
    })
    // Each of these three would start another engine process, to learn what we know or can read from the state file.
    workspace.selectStack = async () => {}
    const stack = await automation.Stack.select(SCRATCH_STACK, workspace)
    stack.outputs = async () => ({})
    stack.info = async () => undefined
    await stack.up({ parallel: PARALLEL, color: 'never', suppressOutputs: true, suppressProgress: true })
  } catch (failure) {
    error = messageOf(failure)
  }
  const checkpoint = readFileSync(stateFileOf(engine), 'utf8')
  rmSync(workDir, { recursive: true, force: true })
  return { checkpoint, error }
}

/** Each waits only for earlier ones, so holding the later ones back cannot block any. */
async function register(registrations: Registration[], host: Host): Promise<void> {
  const registered = new Map<string, pulumi.CustomResource>()
  const needed = new Set(registrations.flatMap(({ after }) => after))
  let unanswered = 0
  let wake = (): void => {}
  const answered = (): void => {
    unanswered--
    if (unanswered <= GOES_ON_AT) wake()
  }
  for (const { urn, type, name, after, protect, retainOnDelete } of registrations) {
    if (++unanswered > MOST_UNANSWERED) {
      await new Promise<void>((resolve) => {
        wake = resolve
      })
    }
    const before = after.flatMap((other) => registered.get(other) ?? [])
    // The engine gets the inputs when it checks the resource. They are awaited here, so that one which fails fails the
    // program, and because the engine checks one resource at a time.
    const dependsOn = Promise.all(before.map(answerTo))
      .then(() => host.inputs({ urn }))
      .then(() => before)
    const resource = new DeclaredResource(tokenOf(type), name, {}, { dependsOn, protect, retainOnDelete })
    if (needed.has(urn)) registered.set(urn, resource)
    // The SDK reports a failure itself.
    answerTo(resource).then(answered, answered)
  }
}

/** Unlike `apply`, this tells of a failure too. */
function answerTo({ urn }: pulumi.Resource): Promise<string> {
  return (urn as unknown as { promise(): Promise<string> }).promise()
}
