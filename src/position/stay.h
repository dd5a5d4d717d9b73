/*
 * stay.h
 *		Tells the user why a position stays.
 */
#ifndef KAFKA_FDW_STAY_H
#define KAFKA_FDW_STAY_H

#include "position/position.h"
#include "position/range.h"

extern void announce_stay(const Positions *positions, StayReason reason);
extern void refuse_stay(const Positions *positions, StayReason reason);

#endif
