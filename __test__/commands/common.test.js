'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { assertFails, run, runJson, start } = require('../support/command.js')
const { finishedBatch, logFile } = require('../support/logs.js')
const { onUnix } = require('../support/needs.js')
const { until } = require('../support/observer.js')
const { configured, project } = require('../support/project.js')
const { jsonLines } = require('../support/values.js')

test('help and the version go to standard output, and wrong usage exits 2', async () => {
  assert.match((await run(['--help'])).stdout, /Examples:/)
  assert.equal((await run(['--version'])).stdout, `squad-observe ${require('../../package.json').version}\n`)
  for (const args of [[], ['sumary'], ['summary', '--nope'], ['summary', '--json', '--dir', '']]) {
    assert.equal((await assertFails(args, 2, /help/)).stdout, '')
  }
})

test('a log is named by its path, its batch id or standard input, and defaults to the latest', async (t) => {
  const old = await finishedBatch(t, { batchId: 'old' })
  const { dir, log, summary } = await finishedBatch(t, { dir: old.dir, batchId: 'new' })
  fs.writeFileSync(path.join(dir, 'notes.jsonl'), '{"note":"newer, but no log"}\n')

  assert.deepEqual(await runJson(['summary', log]), summary)
  assert.deepEqual(await runJson(['summary', '--dir', dir]), summary)
  assert.deepEqual(await runJson(['--dir', dir, 'summary', 'old']), old.summary)
  assert.deepEqual(await runJson(['summary'], { env: { SQUAD_OBSERVE_DIR: dir } }), summary)
  const piped = await runJson(['summary', '-'], { input: fs.readFileSync(log) })
  assert.deepEqual(piped, { ...summary, logPath: null, summaryPath: null })
})

test('a log that is missing or no log gets one line and exit 1', async () => {
  const cwd = project({ 'readme.md': '# Hello\n' })
  const cases = [
    [[], /no logs in .*--dir/],
    [['nope'], /nope: no such file, nor a batch in /],
    [['a/b.jsonl'], /b\.jsonl: no such file/],
    [['readme.md'], /readme\.md is not a log/],
    [['.'], /is a folder/],
  ]
  for (const [args, cause] of cases) {
    const { stdout, stderr } = await assertFails(['summary', '--json', ...args], 1, cause, { cwd })
    assert.equal(stdout, '')
    assert.match(stderr, /^squad-observe: .*\n$/)
  }
})

test('a problem in the config file is reported, and the command goes on', async (t) => {
  const { log } = await finishedBatch(t)
  const cwd = configured({ dir: '/elsewhere' })
  const { code, stderr } = await run(['summary', '--json', log], { cwd })
  assert.equal(code, 0)
  assert.match(stderr, /config\.json: .*`dir` can't be set/)
})

test('a closed pipe ends the command quietly', async (t) => {
  const { log } = await finishedBatch(t)
  const { child, ended } = start(['summary', '--json', '-'])
  child.stdout.destroy()
  child.stdin.end(fs.readFileSync(log))
  assert.deepEqual(await ended, { code: 0, signal: null, stdout: '', stderr: '' })
})

test('Ctrl-C ends a command that waits for input', onUnix, async () => {
  // The complaint about this config file shows that the command has started.
  const cwd = project({ '.squad/config.json': [] })
  const { child, output, ended } = start(['summary', '--json', '-'], { cwd })
  await until(() => output.stderr)
  child.kill('SIGINT')
  assert.equal((await ended).signal, 'SIGINT')
})

for (const [signal, code] of [
  ['SIGINT', 130],
  ['SIGHUP', 129],
]) {
  test(`on Windows, which can't send itself ${signal}, it exits with ${code}`, onUnix, async () => {
    const cwd = project({
      '.squad/config.json': [],
      'windows.js': `process.once('${signal}', () => Object.defineProperty(process, 'platform', { value: 'win32' }))`,
    })
    const { child, output, ended } = start(['summary', '-'], {
      cwd,
      env: { NODE_OPTIONS: '--require ./windows.js' },
    })
    await until(() => output.stderr)
    child.kill(signal)
    assert.equal((await ended).code, code)
  })
}

test('output that is read late and slowly arrives whole and in order', async () => {
  const events = Array.from({ length: 3000 }, (_, n) => ['noise', { n, text: 'x'.repeat(1000) }])
  const { child, ended } = start(['export', logFile(events), '--capture', 'standard', '-o', '-'])
  child.stdout.on('data', () => {
    child.stdout.pause()
    setTimeout(() => child.stdout.resume(), 5)
  })
  const { code, stdout } = await ended
  assert.equal(code, 0)
  const numbers = jsonLines(stdout).map(({ data }) => data.n)
  assert.deepEqual(numbers, [...events.keys()])
})
