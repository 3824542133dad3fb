'use strict'

// A session in which one member goes round in a loop, for tests of stories.

const { Conversation } = require('./conversation.js')
const { RuntimeLog } = require('./runtime-log.js')

const TRACE = Array.from({ length: 20 }, (_, step) => `    at step${step} (db.js:${step})`).join('\n')

/** `ana` works, and `bo` runs a failing command eight times. With `error`, `bo` then fails. */
function stuckTeam({ error } = {}) {
  const log = new RuntimeLog({ id: '0a1b2c3d-0000-4000-8000-000000000000' }).prompt('Get the seed to run')
  const lead = new Conversation(log).run('git status')
  new Conversation(log, 'ana').read('README.md', 30_000).run('npm test').end()
  const member = new Conversation(log, 'bo').read('seed.sh', 50)
  for (let round = 0; round < 8; round++) {
    member.say(`Try number ${round + 1}.`)
    member.run('sh seed.sh', `ERROR: relation users does not exist\n${TRACE}`, 1)
  }
  member.read('db.js', 50).end(error)
  lead.end()
  return log
}

module.exports = { stuckTeam }
