'use strict'

// An agent's name from a session's config, for callers that pass no `agentName`.

/** Squad's fan-out. */
const CLIENT_NAME = /^squad-agent-(.+)$/
/** Squad's lifecycle manager passes only the charter, which has its name under "Identity" or in its title. */
const IDENTITY = /^##[ \t]+Identity[ \t\r]*\n(?:(?!#).*\r?\n)*?[-* \t]*\*\*Name:\*\*[ \t]*(\S.{0,63})/m
const TITLE = /^#[ \t]+(\S.{0,63}?)[ \t]+(?:—|Charter\b)/
/** A charter opens the system message, and what follows it may quote others'. */
const CHARTER_HEAD = 2000

/**
 * @param {any} config
 * @returns {string | undefined}
 */
function agentNameOf({ clientName, systemMessage, agent }) {
  const charter = text(systemMessage?.content).slice(0, CHARTER_HEAD).trimStart()
  const [, name] = CLIENT_NAME.exec(text(clientName)) ?? IDENTITY.exec(charter) ?? TITLE.exec(charter) ?? []
  return name?.trim() || text(agent) || undefined
}

/** @param {unknown} value */
function text(value) {
  return typeof value === 'string' ? value : ''
}

module.exports = { agentNameOf }
