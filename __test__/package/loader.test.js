'use strict'

// Each test lays the package out as an install would, and starts a real process there.

const assert = require('node:assert/strict')
const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { packageName, platformName } = require('../../lib/native.js')
const { publishedManifest } = require('../../scripts/release/stage.js')
const { scratch } = require('../support/observer.js')

const root = path.join(__dirname, '..', '..')
const source = require('../../package.json')

const platformPackage = packageName(platformName())
const binaryName = `squad-observe.${platformName()}.node`
const binary = fs.readFileSync(path.join(root, binaryName))
const garbage = Buffer.from('This is no binary. '.repeat(100))

/** `local` and `packaged` are the bytes of a binary beside the package, and in the platform's package. */
function install({ manifest = publishedManifest(), local, packaged }) {
  const project = scratch()
  const folder = path.join(project, 'node_modules', 'squad-observe')
  for (const entry of ['index.js', 'lib']) {
    fs.cpSync(path.join(root, entry), path.join(folder, entry), { recursive: true })
  }
  fs.writeFileSync(path.join(folder, 'package.json'), JSON.stringify(manifest))
  if (local) fs.writeFileSync(path.join(folder, binaryName), local)
  if (packaged) {
    const beside = path.join(project, 'node_modules', platformPackage)
    fs.cpSync(path.join(root, 'npm', platformName()), beside, { recursive: true })
    fs.writeFileSync(path.join(beside, binaryName), packaged)
  }
  return { project, folder }
}

/** Runs `body` as an async function, and gives what it returned. */
function run(project, body, flags = []) {
  const program = `(async () => { ${body} })().then((result) => console.log(JSON.stringify(result)))`
  const { status, stdout, stderr } = spawnSync(process.execPath, [...flags, '-e', program], {
    cwd: project,
    encoding: 'utf8',
    env: { ...process.env, SQUAD_OBSERVE: '1' },
  })
  assert.equal(status, 0, stderr)
  return { result: JSON.parse(stdout), stderr }
}

const LOADED_BINARIES = `
  await require('squad-observe').createObserver({ strict: true }).close()
  return Object.keys(require.cache).filter((file) => file.endsWith('.node'))`

/** The message that `strict` throws. */
function failure(project, { before = '', flags } = {}) {
  const body = `${before}
    try { require('squad-observe').createObserver({ strict: true }) }
    catch ({ code, message }) { return { code, message } }
    return {}`
  const { code, message } = run(project, body, flags).result
  assert.equal(code, 'SQUAD_OBSERVE_UNAVAILABLE')
  return message
}

test("the binary comes from this platform's package", () => {
  const { project } = install({ packaged: binary })
  const expected = path.join(project, 'node_modules', platformPackage, binaryName)
  assert.deepEqual(run(project, LOADED_BINARIES), { result: [expected], stderr: '' })
})

test('a local build comes before the package', () => {
  const { project, folder } = install({ local: binary, packaged: binary })
  assert.deepEqual(run(project, LOADED_BINARIES).result, [path.join(folder, binaryName)])
})

test('finding the C library takes no process report', () => {
  const { project } = install({ packaged: binary })
  const before = `process.report.getReport = () => process.exit(9)`
  assert.equal(run(project, `${before}\n${LOADED_BINARIES}`).result.length, 1)
})

test("under Node's permission model, which hides /proc, the binary is still found", () => {
  const { project } = install({ packaged: binary })
  const permission = ['--permission', '--experimental-permission'].find((flag) =>
    process.allowedNodeEnvironmentFlags.has(flag),
  )
  const flags = [permission, `--allow-fs-read=${project}`]
  assert.equal(run(project, LOADED_BINARIES, [...flags, '--allow-addons']).result.length, 1)
  assert.match(failure(project, { flags }), /--allow-addons/)
})

test('a missing package is named with its version, the likely causes and the cure', () => {
  const message = failure(install({}).project)
  assert.ok(message.includes(`${platformPackage}@${source.version}, which is not installed`), message)
  assert.match(message, /--omit=optional.*another platform.*npm install --include=optional/)
})

test('a binary of another version is refused, and both versions are named', () => {
  const { project } = install({ manifest: { ...publishedManifest(), version: '99.0.0' }, packaged: binary })
  const message = failure(project)
  assert.ok(message.includes(`${binaryName} is version ${source.version}, but 99.0.0 is needed`), message)
  assert.match(message, /npm install/)
})

test("a damaged binary gives the system's reason and the cure", () => {
  assert.match(failure(install({ packaged: garbage }).project), /can't load .*\.node \(.+\).*npm install/s)
})

test('a damaged local build is not passed over for the package', () => {
  const { project, folder } = install({ local: garbage, packaged: binary })
  assert.ok(failure(project).includes(`can't load ${path.join(folder, binaryName)}`))
})

test('a clone is told to build, whether its binary is missing or stale', () => {
  for (const local of [undefined, binary]) {
    const { project, folder } = install({ manifest: { ...source, version: '99.0.0' }, local })
    fs.writeFileSync(path.join(folder, 'Cargo.toml'), '')
    assert.ok(failure(project).endsWith(`Run \`npm run build\` in ${folder}.`))
  }
})

test('a git install that was not built is told why', () => {
  assert.match(failure(install({ manifest: source }).project), /no binary was built.*--ignore-scripts/)
})

test('a platform without a prebuilt binary is told to build from source', () => {
  const before = `Object.defineProperty(process, 'arch', { value: 's390x' })`
  assert.match(failure(install({}).project, { before }), /no prebuilt binary for \w+-s390x.*git repository/)
})

const USE_EVERY_CALL = `
  const client = observer.wrap({ createSession: async (config) => ({ sessionId: 's', config, on() {} }) })
  const { config } = await client.createSession({ agentName: 'Ripley', model: 'gpt-4.1' })
  observer.record('Ripley', 's', { type: 'assistant.usage', data: { inputTokens: 5 } })
  await observer.flush()
  await observer.startBatch()
  const { totals } = await observer.close()
  await new Promise(setImmediate)`

const BROKEN = {
  missing: () => ({}),
  damaged: () => ({ packaged: garbage }),
  'of another version': () => ({ manifest: { ...publishedManifest(), version: '99.0.0' }, packaged: binary }),
}

for (const [fault, layout] of Object.entries(BROKEN)) {
  test(`with a binary that is ${fault}, the host runs on unobserved and is warned once`, () => {
    const { project } = install(layout())
    const { result, stderr } = run(
      project,
      `const observer = require('squad-observe').createObserver()
      ${USE_EVERY_CALL}
      return [observer.enabled, config.model, totals.apiCalls]`,
    )
    assert.deepEqual(result, [false, 'gpt-4.1', 0])
    assert.equal(stderr.match(/SQUAD_OBSERVE_UNAVAILABLE/g).length, 1)
    assert.match(stderr, /npm install --include=optional`.*\. Until then nothing is observed\./)
    assert.deepEqual(fs.readdirSync(project), ['node_modules'])
  })
}

test('a warning listener hears of the missing binary, and nothing is printed', () => {
  const body = `const codes = []
    const observer = require('squad-observe').createObserver().on('warning', ({ code }) => codes.push(code))
    ${USE_EVERY_CALL}
    return codes`
  assert.deepEqual(run(install({}).project, body), { result: ['engine_unavailable'], stderr: '' })
})

test('a disabled observer does not miss the binary, but reading a log does', () => {
  const body = `const { createObserver, summarize } = require('squad-observe')
    await createObserver({ enabled: false, strict: true }).close()
    return summarize('batch.jsonl').catch(({ code }) => code)`
  assert.deepEqual(run(install({}).project, body), { result: 'SQUAD_OBSERVE_UNAVAILABLE', stderr: '' })
})

for (const [format, name, minify] of [
  ['cjs', 'app.cjs', false],
  ['esm', 'app.mjs', false],
  ['esm', 'app.mjs', true],
]) {
  test(`bundled as ${format}${minify ? ' and minified' : ''}, it observes nothing and says how to mend that`, () => {
    const contents = `import { createObserver, summarize } from 'squad-observe'
      const observer = createObserver({ display: true })
      async function main() {
        ${USE_EVERY_CALL}
        const reading = await summarize('batch.jsonl').catch(({ code }) => code)
        console.log(JSON.stringify([observer.enabled, config.model, totals.apiCalls, reading]))
      }
      main()`
    const [stdin, cwd] = [{ contents, resolveDir: install({ packaged: binary }).project }, scratch()]
    const outfile = path.join(cwd, name)
    require('esbuild').buildSync({ stdin, outfile, format, minify, bundle: true, platform: 'node' })

    const env = { SQUAD_OBSERVE: '1' }
    const { status, stdout, stderr } = spawnSync(process.execPath, [outfile], { cwd, env, encoding: 'utf8' })
    assert.equal(status, 0, stderr)
    assert.deepEqual(JSON.parse(stdout), [false, 'gpt-4.1', 0, 'SQUAD_OBSERVE_UNAVAILABLE'])
    assert.equal(stderr.match(/was bundled.*--external:squad-observe/g).length, 1)
    assert.deepEqual(fs.readdirSync(cwd), [name])
  })
}
