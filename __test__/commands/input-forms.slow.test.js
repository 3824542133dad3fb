'use strict'

// Logs in the forms that other tools leave them in.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { gzipSync } = require('node:zlib')
const { emissions, replay, summarize } = require('squad-observe')
const { assertFails, run, runJson } = require('../support/command.js')
const { call } = require('../support/every-way.js')
const { crashedBatch, linesOf, logFile } = require('../support/logs.js')
const { observe, readLog, scratch, usage } = require('../support/observer.js')
const { copilotLogs, recordings } = require('../support/recordings.js')
const { collect, jsonLines } = require('../support/values.js')

const figures = ({ state, startedAt, elapsedMs, totals, agents, health }) => {
  const times = agents.map((row) => [row.agentName, row.status, row.time])
  return { state, startedAt, elapsedMs, totals, times, health }
}

const plain = recordings.write('team')
const records = readLog(plain)
const linesWith = (ts) =>
  records
    .map((record) => `{"ts":${ts(record.ts)},${JSON.stringify({ ...record, ts: undefined }).slice(1)}\n`)
    .join('')

for (const [form, content] of Object.entries({
  gzip: gzipSync(fs.readFileSync(plain)),
  'an array on one line': JSON.stringify(records),
  'an indented array': JSON.stringify(records, null, 2),
  'an array with an item a line': `[\n${records.map((record) => JSON.stringify(record)).join(',\n')}\n]\n`,
  'a gzipped array': gzipSync(JSON.stringify(records)),
  'times in seconds': linesWith((ms) => ms / 1000),
  'times in microseconds': linesWith((ms) => `${ms}000`),
  'times in nanoseconds': linesWith((ms) => `${ms}000000`),
})) {
  test(`a log as ${form} gives the figures of the plain one, from a file and from a pipe`, async () => {
    const [expected, file] = [figures(await summarize(plain)), logFile(content)]
    assert.deepEqual(figures(await summarize(file)), expected)
    assert.deepEqual(figures(await runJson(['summary', file])), expected)
    assert.deepEqual(figures(await runJson(['summary', '-'], { input: content })), expected)
  })
}

test('an array that is cut short gives a lower bound, wherever the cut falls', async () => {
  const items = records.slice(0, -9).map((record) => JSON.stringify(record))
  for (const end of ['', ',', ',{"ts":']) {
    const { totals, health } = await summarize(logFile(`[${items}${end}`))
    assert.deepEqual([totals.costSource, health.skippedLines], ['partial', 1])
  }
})

test('a batch whose log was gzipped in its folder is found by its id and its old path, and listed', async (t) => {
  const { dir, log } = await crashedBatch(t)
  fs.writeFileSync(`${log}.gz`, gzipSync(fs.readFileSync(log)))
  fs.rmSync(log)
  for (const name of [[], ['batch'], [log]]) {
    assert.equal((await runJson(['summary', '--dir', dir, ...name])).totals.apiCalls, 1)
  }
  const [{ batchId, archived, apiCalls }] = (await runJson(['list', '--dir', dir])).batches
  assert.deepEqual([batchId, archived, apiCalls], ['batch', true, 1])
})

const session = path.join(scratch(), 'a-session')
fs.mkdirSync(session)
const events = path.join(session, 'events.jsonl')
fs.copyFileSync(copilotLogs.write('cli-team'), events)
fs.utimesSync(events, 1e9, 1e9)

for (const [what, given, log] of [
  ["a Copilot session's folder", session, events],
  ['a gzipped log', logFile(gzipSync(fs.readFileSync(plain)), path.join(scratch(), 'team.jsonl.gz')), plain],
]) {
  test(`every command reads ${what}`, async () => {
    for (const [command, ...flags] of [
      ['summary'],
      ['summary', '--copilot'],
      ['timeline', '--json'],
      ['replay', '--speed', 'max', '--json'],
      ['export', '-o', 'copy.jsonl'],
    ]) {
      const [actual, expected] = await Promise.all([given, log].map((name) => run([command, name, ...flags])))
      assert.deepEqual(actual, { ...expected, code: 0 })
    }
    const watched = jsonLines((await run(['watch', given, '--json'])).stdout).at(-1)
    assert.deepEqual(watched.totals, (await summarize(log)).totals)
  })

  test(`the library reads ${what}`, async () => {
    assert.deepEqual(figures(await summarize(given)), figures(await summarize(log)))
    const replayed = (name) => collect(replay(name, { speed: Infinity }))
    assert.deepEqual(await replayed(given), await replayed(log))
    assert.deepEqual(await collect(emissions(given)), await collect(emissions(log)))
  })
}

const IDLE = ['session.idle']

describe('with a log that is odd or damaged', () => {
  const quoted = JSON.parse(linesOf([call({}, { id: 'quoted' })])[0])
  const result = { content: `MARK ${JSON.stringify(quoted)}`, quoted }
  const lines = linesOf([
    call(),
    ['tool.execution_complete', { toolCallId: 't', result }],
    call(),
    call(),
    IDLE,
  ])
  const clean = `${lines.join('\n')}\n`
  const marked = (bytes) => Buffer.from(clean.replace('MARK', bytes), 'latin1')
  const reordered = (line) =>
    JSON.stringify(Object.fromEntries(Object.entries(JSON.parse(line)).toReversed()), null, 1)
  const forms = [
    ['a byte order mark and CRLF', `\ufeff${clean.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le')],
    ['blank lines and no final newline', lines.join('\n\n')],
    ['reordered keys and spaces', lines.map((line) => reordered(line).replaceAll('\n', '')).join('\n')],
    ['every event twice', lines.map((line) => `${line}\n${line}\n`).join('')],
    ['invalid UTF-8', marked('\xff\xc3')],
    ['half an emoji', marked('\\ud83d')],
    ['a line separator', clean.replace('MARK', '\u2028')],
    ['a raw newline in a string', clean.replace('MARK', 'a\nb')],
    ['a torn tail', clean + lines[0].slice(0, 50), 6],
    ['a zero-filled tail', clean + '\0'.repeat(4096), 6],
    ['a record glued to a torn one', clean.replace(lines[2], lines[0].slice(0, 70) + lines[2]), 3],
  ]
  for (const [name, content, damagedLine] of forms) {
    const note = damagedLine ? new RegExp(`skipped 1 damaged line \\(${damagedLine}\\)\n$`) : /^$/
    test(`a log with ${name} gives the totals of the clean one, from a file and from a pipe`, async () => {
      for (const log of [logFile(content), '-']) {
        const { stdout, stderr } = await run(['summary', log, '--json'], { input: content })
        const { totals, health } = JSON.parse(stdout)
        assert.deepEqual([totals.apiCalls, totals.inputTokens, totals.outputTokens], [3, 3000, 300])
        assert.equal(health.skippedLines, damagedLine ? 1 : 0)
        assert.match(stderr, note)
      }
    })
  }

  test('a log without a header or ids reads too', async () => {
    const bare = [['tool.execution_start', { toolName: 'edit', toolCallId: 't' }], call(), call()]
    const log = logFile(bare.map(([type, data]) => [type, data, { id: undefined }]))
    assert.equal((await runJson(['summary', log])).totals.apiCalls, 2)
  })

  test('what reads but is probably a mistake gets a note', async () => {
    const cases = [
      ['', /holds no record/],
      [[call({}, { ts: 1_767_614_400 })], /`ts` seems to be in seconds/],
      [[call({ inputTokens: '1000' })], /not a whole number in 1 call/],
    ]
    for (const [content, doubt] of cases)
      assert.match((await run(['summary', logFile(content)])).stderr, doubt)
  })

  test('a newer format gets one line and exit 1', async () => {
    const log = logFile([['observe.start', { version: 2 }], call()])
    const reason = /^.*sample\.jsonl is in log format 2.*upgrade squad-observe\n$/
    assert.equal((await assertFails(['summary', log], 1, reason)).stdout, '')
  })

  test('the line that an observer is writing is not a damaged one', async (t) => {
    const { observer, log } = observe(t)
    await observer.flush()
    fs.appendFileSync(log, '{"ts":1,"agent":"Rip')
    assert.equal((await run(['summary', log])).stderr, '')
    assert.equal((await run(['replay', log, '--speed', 'max'])).stderr, '')
    assert.equal((await summarize(log)).health.skippedLines, 0)
  })

  test('a live log is live, not crashed, and reading it changes nothing', async (t) => {
    const { observer, log } = observe(t)
    observer.record('Ripley', 's1', usage())
    await observer.flush()
    const before = fs.readFileSync(log)
    const { state, totals } = await runJson(['summary', log, '--fail-on', 'crash'])
    assert.deepEqual([state, totals.apiCalls], ['live', 1])
    assert.deepEqual(fs.readFileSync(log), before)
  })
})
