/*
 * Gateways that outlive their daemon, to finish their connections. The daemon that ends gives each
 * a socket to listen on, and leaves a card beside that. The next one connects, and from then on
 * the gateway obeys its reloads and reports to it. Only root can write a card, so a gateway has no
 * say in whose it is.
 */
#pragma once

#include "engine/workers/gateways.h"

/* Gives each gateway that runs its socket and card. MSG_HAND_OVER must follow. */
void draining_prepare(struct engine *engine);

/* Leaves those that have answered that to the next daemon. The others end with the engine. */
void draining_let_go(struct engine *engine);

/* Takes over those that earlier daemons have left, and ends any that has no consumer here. */
void draining_adopt(struct engine *engine);

/* Ends those whose time is up, and frees every gateway that has ended for good. */
void draining_sweep(struct engine *engine);
