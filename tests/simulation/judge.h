#pragma once

#include "simulation/site.h"

/// The trivial model. Each of these tells the world of the first promise that is broken.
namespace leafcutter::simulation {

/// Holds at any moment: every key that has not changed since the sink's saved checkpoint is right
/// in the sink or is parked, unless the checkpoint says that its collection is not whole.
void judge_checkpoint(Site& site, const Destination& destination);

/// Holds once the sink has caught up: every key is right or is parked.
void judge_copy(Site& site, const Destination& destination);

/// Holds once rejects have been tried again: whatever is parked cannot be written.
void judge_rejects(Site& site, const Destination& destination);

/// A sink that keeps deleted documents has the last version of each that an event after `since`
/// carried whole.
void judge_last_versions(Site& site, const Destination& destination, ClusterTime since);

/// A log has every change made after `since`, but for the inserts that its filter turns away.
void judge_events(Site& site, const Destination& destination, ClusterTime since);

}  // namespace leafcutter::simulation
