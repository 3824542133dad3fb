'use strict'

const assert = require('node:assert/strict')
const { execFileSync, execSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { assertFails, run } = require('../support/command.js')
const { environment } = require('../support/environment.js')
const { scratch } = require('../support/observer.js')
const { project } = require('../support/project.js')
const { RuntimeLog } = require('../support/runtime-log.js')

const ROOT = path.join(__dirname, '..', '..')
const EXTENSION = path.join('extensions', 'squad-observe', 'extension.mjs')

/** A folder of the CLI's, with a name that a shell would trip over. */
function cliHome(settings) {
  const home = project(
    settings === undefined ? {} : { 'settings.json': settings },
    path.join(scratch(), "it's $here"),
  )
  const [file, options] = [path.join(home, 'settings.json'), { env: { COPILOT_HOME: home } }]
  const text = () => fs.readFileSync(file, 'utf8')
  return {
    home,
    file,
    options,
    text,
    files: () => (fs.existsSync(home) ? fs.readdirSync(home, { recursive: true }) : []),
    async command(...args) {
      const { code, stdout, stderr } = await run(args, options)
      assert.deepEqual([code, stderr], [0, ''])
      return stdout
    },
    /** Runs the status line as the CLI would, with no `node` to be found on the PATH. */
    statusLine(cwd = scratch()) {
      const log = new RuntimeLog().prompt().turn({ credits: 3 }).write()
      const input = JSON.stringify({ transcript_path: path.dirname(log), cwd })
      const env = environment({ ...options.env, PATH: cwd, NO_COLOR: '1' })
      return execSync(JSON.parse(text()).statusLine.command, { cwd, env, input, encoding: 'utf8' })
    },
  }
}

for (const [what, settings] of [
  ['no settings', undefined],
  ['empty settings', ''],
  ['comments, a byte order mark and CRLF', '\uFEFF// Mine.\r\n{\r\n\t"beep": true, // Loud.\r\n}\r\n'],
  [
    'a status line and flags',
    '{"statusLine":{"command":"echo hi","padding":2},"enabledFeatureFlags":{"EXTENSIONS":false}}',
  ],
]) {
  test(`with ${what}, install says what it changed, can be run again, and is undone to the byte`, async () => {
    const { command, text, files } = cliHome(settings)
    const before = files()
    const planned = await command('install', '--dry-run')
    assert.deepEqual(files(), before)
    const done = await command('install')
    assert.ok(done.startsWith(planned.replace('Would change', 'Changed')), done)
    assert.match(done, /statusLine[^]*extension\.mjs[^]*experimental/)
    for (const part of settings?.match(/\/\/ \w+|"padding":2/g) ?? []) assert.ok(text().includes(part), part)
    assert.ok(files().includes(EXTENSION))
    assert.match(await command('install'), /^Nothing to change/)

    assert.match(await command('uninstall', '--dry-run'), /^Would change/)
    assert.match(await command('uninstall'), /^Changed/)
    assert.deepEqual([files(), settings === undefined ? undefined : text()], [before, settings])
    assert.match(await command('uninstall'), /^Nothing to change/)
  })
}

test('each part can be added and removed by itself', async () => {
  const { command, text, files } = cliHome('{}')
  const state = () => [
    Object.keys(JSON.parse(text())),
    files().includes(EXTENSION),
    files().includes('squad-observe'),
  ]
  await command('install', '--only', 'statusline')
  assert.deepEqual(state(), [['statusLine'], false, true])
  await command('install', '--only', 'extension')
  await command('uninstall', '--only', 'statusline')
  assert.deepEqual(state(), [['enabledFeatureFlags'], true, true])
  await command('uninstall')
  assert.deepEqual([text(), files()], ['{}', ['settings.json']])
})

test('uninstall keeps what has been changed since, and a flag that was on before', async () => {
  for (const [before, change, after] of [
    [
      { statusLine: { command: 'a' } },
      (all) => (all.statusLine.padding = 1),
      { statusLine: { command: 'a', padding: 1 } },
    ],
    [{}, (all) => (all.statusLine = { command: 'b' }), { statusLine: { command: 'b' } }],
    [{}, (all) => (all.enabledFeatureFlags.X = true), { enabledFeatureFlags: { X: true } }],
    [
      { enabledFeatureFlags: { EXTENSIONS: true } },
      (all) => (all.beep = 1),
      { enabledFeatureFlags: { EXTENSIONS: true }, beep: 1 },
    ],
  ]) {
    const { command, text, file } = cliHome(before)
    await command('install')
    const settings = JSON.parse(text())
    change(settings)
    fs.writeFileSync(file, JSON.stringify(settings))
    await command('uninstall')
    assert.deepEqual(JSON.parse(text()), after)
  }
})

test("settings that it can't read are refused, and nothing is changed", async () => {
  for (const [settings, reason] of [
    ['{ "beep": ', /settings\.json is not valid JSON .*nothing was changed/],
    ['[]', /holds no object/],
    ['{ "statusLine": "mine" }', /`statusLine` .* is not an object/],
    [Buffer.from('\uFEFF{}', 'utf16le'), /can't be read/],
  ]) {
    const { options, files, file } = cliHome(settings)
    await assertFails(['install'], 1, reason, options)
    assert.deepEqual([files(), fs.readFileSync(file)], [['settings.json'], Buffer.from(settings)])
  }
})

test('read-only settings are refused before anything is written, also in a dry run', async () => {
  const { options, files, file } = cliHome('{}')
  fs.chmodSync(file, 0o444)
  for (const flags of [[], ['--dry-run']])
    await assertFails(['install', ...flags], 1, /is read-only/, options)
  assert.deepEqual(files(), ['settings.json'])
})

test("a status line of the user's own that includes ours is left as it is", async () => {
  const mine = { statusLine: { command: 'echo mine; npx squad-observe statusline' } }
  const wrapped = cliHome(mine)
  await wrapped.command('install', '--only', 'statusline')
  assert.deepEqual(JSON.parse(wrapped.text()), mine)

  const { command, text, file, statusLine } = cliHome('{}')
  await command('install')
  fs.writeFileSync(file, text().replace(' statusline"', ' statusline && echo mine"'))
  await command('install')
  await command('uninstall')
  assert.match(statusLine(), /^\$0\.0300\nmine\r?\n$/)
})

test(
  'settings that are a link stay one, with their permissions',
  { skip: process.platform === 'win32' },
  async () => {
    const { command, file } = cliHome('{}')
    const target = path.join(scratch(), 'dotfiles.json')
    fs.renameSync(file, target)
    fs.chmodSync(target, 0o640)
    fs.symlinkSync(target, file)
    await command('install')
    assert.deepEqual([fs.readlinkSync(file), fs.statSync(target).mode & 0o777], [target, 0o640])
    assert.match(fs.readFileSync(target, 'utf8'), /statusLine/)
  },
)

test('the status line works once the package that installed it is gone', () => {
  const { options, statusLine } = cliHome()
  const cache = scratch()
  const parts = fs
    .readdirSync(ROOT)
    .filter((name) => /^(bin|lib|index\.js|package\.json|.*\.node)$/.test(name))
  for (const part of parts) fs.cpSync(path.join(ROOT, part), path.join(cache, part), { recursive: true })
  execFileSync(process.execPath, [path.join(cache, 'bin', 'squad-observe.js'), 'install'], {
    env: environment(options.env),
  })
  fs.rmSync(cache, { recursive: true })
  assert.equal(statusLine(), '$0.0300\n')
})

test(
  "the user's own status line is shown too, and either survives the other's failure",
  { skip: process.platform === 'win32' },
  async () => {
    const script = path.join(
      project({ 'my line.sh': '#!/bin/sh\nread -r line\necho "mine ${line%%:*}"\n' }),
      'my line.sh',
    )
    fs.chmodSync(script, 0o755)
    for (const [theirs, shown] of [
      [script, 'mine {"transcript_path"\n'],
      ['printf "$((1 + 1))"', '2\n'],
      ['echo half; exit 1', ''],
    ]) {
      const { command, statusLine, home, files } = cliHome({
        statusLine: { type: 'command', command: theirs },
      })
      assert.match(await command('install'), /Yours is kept/)
      assert.equal(statusLine(), `${shown}$0.0300\n`)
      fs.rmSync(
        path.join(
          home,
          files().find((name) => name.endsWith('.node')),
        ),
      )
      assert.ok(statusLine().startsWith(`${shown}squad-observe could not load`))
    }
  },
)
