'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { test } = require('node:test')
const { assertValid, featureFile, observeBuild } = require('../support/build.js')
const { apiMessage, entries, feed } = require('../support/claude.js')
const { closeAndReread } = require('../support/observer.js')
const { pluck } = require('../support/values.js')

const TYPES = 'build_lifecycle error feature file git iteration phase progress session test thinking tool'

async function emissionsOf(t, name) {
  const { file } = featureFile()
  const { observer, heard } = observeBuild(t, { build: { featureList: file } })
  for (const { agent, session, message, features } of entries(name)) {
    if (message) {
      observer.record(agent, session, message)
    } else {
      await observer.flush()
      fs.writeFileSync(file, JSON.stringify(features))
      await observer.flush()
    }
  }
  const { build } = await closeAndReread(observer)
  heard.forEach(assertValid)
  return { build, heard, of: (event) => heard.filter((emission) => emission.event === event) }
}

for (const [name, sessions, testRuns] of [
  ['build', 3, ['1/1', '2/0', '2/0']],
  ['build-partial', 3, ['1/1', '2/0', '2/0']],
  ['messages-api', 2, ['1/1', '2/0']],
  ['messages-api-stream', 2, ['1/1', '2/0']],
]) {
  test(`${name} gives all twelve types of emission`, async (t) => {
    const { build, heard, of } = await emissionsOf(t, name)
    assert.equal([...new Set(pluck(heard, 'type'))].toSorted().join(' '), TYPES)
    assert.deepEqual([build.status, build.progress.completed], ['completed', 3])
    const reasons = of('session_ended').map(({ metadata }) => metadata.endReason)
    assert.deepEqual(reasons, Array(sessions).fill('complete'))
    assert.equal(of('git_commit').length, sessions)
    const counts = of('test_suite_completed').map(({ metadata }) => `${metadata.passed}/${metadata.failed}`)
    assert.deepEqual(counts, testRuns)
    assert.equal(of('browser_test_started').length, of('browser_test_completed').length)
    assert.ok(of('browser_test_completed').some(({ metadata }) => metadata.screenshotPath))
    assert.notEqual(of('feature_testing').length, 0)
  })
}

test('a session ends with its true reason', async (t) => {
  const reasons = {}
  for (const name of ['endings', 'errors']) {
    const { observer, heard } = observeBuild(t)
    feed(name, observer)
    await observer.close()
    for (const { event, agentName, metadata } of heard) {
      if (event === 'session_ended') reasons[agentName] = metadata.endReason
    }
  }
  // No reason fits one that was stopped from outside.
  assert.deepEqual(reasons, {
    InStream: undefined,
    InTool: undefined,
    Aborted: undefined,
    Turns: 'max_iterations',
    Budget: 'error',
    Retry: 'complete',
    Cut: 'complete',
    Fatal: 'error',
    Exhausted: 'error',
  })
})

test('writing a file that was read modifies it, where the tool does not say so', async (t) => {
  const { record, of } = observeBuild(t)
  for (const [id, name, path] of [
    ['a', 'read_file', 'old.js'],
    ['b', 'write_file', 'old.js'],
    ['c', 'write_file', 'new.js'],
  ]) {
    record(apiMessage([{ type: 'tool_use', id, name, input: { path, content: 'x' } }]))
    record({ role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: 'ok' }] })
  }
  const files = (await of('file')).map(({ event, path }) => `${event} ${path}`)
  assert.deepEqual(files.toSorted(), ['file_created new.js', 'file_modified old.js', 'file_read old.js'])
})
