'use strict'

const assert = require('node:assert/strict')
const { spawnSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { gunzipSync } = require('node:zlib')
const { summarize } = require('squad-observe')
const { BIN, assertFails, run, runJson } = require('../support/command.js')
const { finishedBatch, logFile } = require('../support/logs.js')
const { onUnix } = require('../support/needs.js')
const { event, observe, readLog, scratch, usage } = require('../support/observer.js')
const { copilotLogs, recordings } = require('../support/recordings.js')
const { TOKEN } = require('../support/secrets.js')

async function copyOf(log, ...args) {
  return (await runJson(['export', log, '-o', 'copy.jsonl', ...args])).path
}

async function figures(log) {
  const { state, elapsedMs, totals, agents, sessions, diagnostics } = await summarize(log)
  return {
    state,
    elapsedMs,
    totals,
    agents: agents.map((row) => [row.agentName, row.status, row.apiCalls, row.estimatedCost, row.time]),
    validation: sessions.map((row) => row.validation),
    causes: diagnostics.map((diagnostic) => [diagnostic.ts, diagnostic.cause]),
  }
}

const samples = Object.entries({ recording: recordings, 'runtime log': copilotLogs })
for (const [kind, fixtures, name] of samples.flatMap((set) => set[1].names.map((one) => [...set, one]))) {
  test(`a copy of the ${kind} ${name} has its figures, and so has a copy of that`, async () => {
    const log = fixtures.write(name)
    const standard = await copyOf(log, '--capture', 'standard')
    const expected = await figures(log)
    assert.deepEqual(await figures(standard), expected)
    assert.deepEqual(await figures(await copyOf(standard)), expected)
  })
}

test('a call keeps the price that it was given live', async (t) => {
  const { log } = await finishedBatch(t, { rates: { 'gpt-4.1': { input: 1, output: 10 } } })
  assert.equal((await summarize(await copyOf(log))).totals.estimatedCost, 2)
})

test("metadata leaves out all text, that of the observer's own records included", async (t) => {
  const { observer, record, log } = observe(t, { capture: 'full' })
  const tool = { toolCallId: 't', toolName: 'bash', arguments: { command: 'PRIVATE', PRIVATE: 1 } }
  record(event('user.message', { content: 'PRIVATE' }), event('tool.execution_start', tool), usage())
  await observer.close()
  const own = [
    ['observe.warning', { code: 'log_unwritable', message: '/home/PRIVATE' }],
    ['observe.clock', { ms: 1, note: 'PRIVATE' }, { extra: 'PRIVATE' }],
    ['observe.PRIVATE', { text: 'PRIVATE' }],
    ['assistant.usage', {}, { observe: { note: 'PRIVATE' } }],
  ]
  fs.appendFileSync(log, fs.readFileSync(logFile(own)))

  const copy = await copyOf(log)
  assert.doesNotMatch(fs.readFileSync(copy, 'utf8'), /PRIVATE/)
  assert.equal(readLog(copy).length, readLog(log).length)
  assert.equal(readLog(copy)[0].data.capture, 'metadata')
  assert.equal((await summarize(copy)).warnings[0].code, 'log_unwritable')
})

test("standard redacts a foreign log's secrets, and each copy's fingerprints have their own salt", async () => {
  const start = ['tool.execution_start', { toolName: 'bash', arguments: { command: `login ${TOKEN}` } }]
  const log = logFile([start, start, ['observe.warning', { code: 'x', message: TOKEN }]])
  const [one, other] = [await copyOf(log, '--capture', 'standard'), await copyOf(log)].map(readLog)
  assert.ok(!JSON.stringify(one).includes(TOKEN))
  assert.match(one[0].data.arguments.command, /^login /)
  assert.equal(one[0].observe.fingerprint, one[1].observe.fingerprint)
  assert.notEqual(one[0].observe.fingerprint, other[0].observe.fingerprint)
})

test('a payload that is too deep to take apart keeps its figures', async () => {
  const junk = JSON.parse('['.repeat(300) + ']'.repeat(300))
  const log = logFile([['assistant.usage', { ...usage().data, junk }]])
  assert.deepEqual(await figures(await copyOf(log, '--capture', 'standard')), await figures(log))
})

test('the copy can be an archive, or go to standard output', async (t) => {
  const { log } = await finishedBatch(t)
  const archive = (await runJson(['export', log, '-o', 'copy.jsonl.zst'])).path
  assert.equal(fs.readFileSync(archive).readUInt32LE(), 0xfd2fb528)
  const { stdout } = await run(['export', archive, '-o', '-'])
  assert.deepEqual(await figures(logFile(stdout)), await figures(log))
})

test('only its owner can read the copy', onUnix, async (t) => {
  const { log } = await finishedBatch(t)
  const output = logFile('an older file')
  await runJson(['export', log, '-o', output])
  assert.equal(fs.statSync(output).mode & 0o777, 0o600)
})

test('export never overwrites its input or a live log, and a failure leaves no file', async (t) => {
  const { dir, log } = await finishedBatch(t)
  const before = fs.readFileSync(log)
  fs.linkSync(log, path.join(dir, 'link'))
  const live = observe(t)
  await live.observer.flush()
  const files = fs.readdirSync(dir)
  const cases = [
    [log, './batch.jsonl', /it is the log being read/],
    [log, 'link', /it is the log being read/],
    [log, live.log, /a live run is writing it/],
    [log, '.', /not a regular file/],
    [log, 'no/such/folder', /can't write .*folder: /],
    [logFile('no log\n'), 'copy.jsonl', /is not a log/],
    ['-', 'link', /standard input holds no record/],
  ]
  for (const [input, output, cause] of cases) {
    await assertFails(['export', input, '-o', output], 1, cause, { cwd: dir })
  }
  const input = fs.openSync(log)
  t.after(() => fs.closeSync(input))
  assert.equal(spawnSync(process.execPath, [BIN, 'export', '-', '-o', log], { stdio: [input] }).status, 1)
  assert.deepEqual(fs.readFileSync(log), before)
  assert.deepEqual(fs.readdirSync(dir), files)
})

test('a flag that would have no effect, or a folder as the output, is wrong usage', async () => {
  const log = logFile([['session.idle']])
  for (const [flags, advice] of [
    [['-o', 'copy.jsonl', '--content'], /--capture standard/],
    [['--capture', 'standard'], /--output/],
    [['-o', 'reports/'], /not a folder/],
  ]) {
    await assertFails(['export', log, ...flags], 2, advice)
  }
})

test('a name that promises another format is refused, and no file is written', async () => {
  const [log, cwd] = [logFile([['session.idle']]), scratch()]
  const reason = /^squad-observe: export writes JSON lines, not \.\w+: name the file \.jsonl; /
  for (const name of ['report.html', 'r.CSV', 'r.md', 'r.json', 'r.json.gz', 'r.tar.gz', 'r.zip', 'r.xlsx']) {
    await assertFails(['export', log, '-o', name], 2, reason, { cwd })
  }
  assert.deepEqual(fs.readdirSync(cwd), [])
})

test('a name with an unknown extension is written, with a note of the format', async () => {
  const { code, stderr } = await run(['export', logFile([['session.idle']]), '-o', 'tmp.x7Kq'])
  assert.deepEqual(
    [code, stderr],
    [0, 'squad-observe: tmp.x7Kq: the copy is JSON lines, whatever its name\n'],
  )
})

test('a name that ends in .gz is gzip', async (t) => {
  const { log } = await finishedBatch(t)
  const { path: copy } = await runJson(['export', log, '-o', 'copy.jsonl.gz'])
  assert.deepEqual(await figures(logFile(gunzipSync(fs.readFileSync(copy)))), await figures(log))
})

test('the copy of a damaged log is valid, and still fails the gate', async (t) => {
  const { log } = await finishedBatch(t)
  fs.appendFileSync(log, '{"ts":1,"type":"assistant.us')
  const copy = await copyOf(log)
  assert.equal(readLog(copy).at(-1).type, 'observe.loss')
  assert.deepEqual(await figures(copy), await figures(log))
  assert.equal((await run(['summary', copy, '--max-cost', '10'])).code, 3)
})
