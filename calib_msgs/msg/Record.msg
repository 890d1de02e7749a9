# A result as the CFSU keeps it.
uint32 result_id  # from 1
Result result
bool in_force
bool expired
string note  # why it is not in force
builtin_interfaces/Time expires
