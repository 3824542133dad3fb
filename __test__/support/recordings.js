'use strict'

// Reads the compressed fixtures: recordings in our log format, and the Copilot runtime's own logs.

const fs = require('node:fs')
const path = require('node:path')
const { brotliDecompressSync } = require('node:zlib')
const { scratch } = require('./observer.js')

const SUFFIX = '.jsonl.br'

/** `place` gives the path, within a scratch folder, at which a fixture is written. */
function fixtures(folder, place) {
  const source = path.join(__dirname, '..', 'fixtures', folder)
  const text = (name) => brotliDecompressSync(fs.readFileSync(path.join(source, name + SUFFIX))).toString()
  return {
    names: fs
      .readdirSync(source)
      .filter((file) => file.endsWith(SUFFIX))
      .map((file) => path.basename(file, SUFFIX))
      .toSorted(),
    expected: require(path.join(source, 'expected.json')),
    lines: (name) => text(name).trimEnd().split('\n'),
    /** Writes the fixture, uncompressed, under `dir` or a scratch folder, and returns the file's path. */
    write(name, dir = scratch()) {
      const file = path.join(dir, place(name))
      fs.mkdirSync(path.dirname(file), { recursive: true })
      fs.writeFileSync(file, text(name))
      return file
    },
  }
}

const recordings = {
  ...fixtures('recordings', (name) => `${name}.jsonl`),
  /** Each line as `{ agent, session, ts, event }`, where `event` is what the SDK delivered. */
  entries: (name) =>
    recordings.lines(name).map((line) => {
      const { agent, session, ts, ...event } = JSON.parse(line)
      return { agent, session, ts, event }
    }),
  /** Has an observer record each event of a recording, that many `times` in a row. */
  feed(name, observer, times = 1) {
    for (const { agent, session, event } of recordings.entries(name)) {
      for (let time = 0; time < times; time++) observer.record(agent, session, event)
    }
  },
}

// Laid out as in the runtime's session-state folder.
const copilotLogs = fixtures('copilot-logs', (name) => path.join(name, 'events.jsonl'))

const copilotEndings = fixtures('copilot-endings', (name) => path.join(name, 'events.jsonl'))

module.exports = { copilotEndings, copilotLogs, recordings }
