# What the CFSU did with a result.
uint32 result_id
bool applied        # whether the result is now in force
string message      # why it is not, and what to do
uint32 previous_id  # the result that was in force; zero: none
Change change       # from the previous result to this one
