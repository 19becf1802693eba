import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { PACKAGE_ROOT } from '../../infra/toolchain/ensure.js'
import { PATCHES, patchedSources } from '../../infra/toolchain/pulumi-patches.js'
import manifest from '../../package.json' with { type: 'json' }
import { scratchFolder } from '../support/clean-up.ts'

const SDK = join(PACKAGE_ROOT, 'node_modules/@pulumi/pulumi')

describe("Pulumi's SDK", () => {
  test('is pinned to the version that is installed', () => {
    expect(manifest.devDependencies['@pulumi/pulumi']).toBe(JSON.parse(readFileSync(join(SDK, 'package.json'))).version)
  })

  test('is bundled without the call that says that a program ended well', () => {
    const dist = join(PACKAGE_ROOT, 'dist')
    const bundled = readdirSync(dist).flatMap((file) =>
      file.endsWith('.js') ? readFileSync(join(dist, file), 'utf8') : [],
    )
    expect(bundled.some((text) => text.includes('function signalAndWaitForShutdown'))).toBe(true)
    expect(bundled.some((text) => text.includes('await signalAndWaitForShutdown'))).toBe(false)
  })

  test.each(PATCHES)('fails the build once $file lacks $text', ({ file, text }) => {
    const copy = scratchFolder()
    for (const patch of PATCHES) {
      mkdirSync(dirname(join(copy, patch.file)), { recursive: true })
      cpSync(join(SDK, patch.file), join(copy, patch.file))
    }
    writeFileSync(join(copy, file), readFileSync(join(SDK, file), 'utf8').replace(text, ''))
    expect(() => patchedSources(copy)).toThrow(text)
  })
})
